"""Where evalkit keeps things, and how a file gets there whole."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = Path(__file__).parent.parent


def cache_dir() -> Path:
    """Downloads, images and package environments. `EVALKIT_CACHE` moves it."""
    from platformdirs import user_cache_path

    return Path(os.environ.get("EVALKIT_CACHE") or user_cache_path("evalkit")).absolute()


def bundled(name: str) -> Path:
    """The project's `data` or `notebooks` folder: inside a wheel, or beside the package in a checkout."""
    packed = _PACKAGE / "_bundled" / name
    return packed if packed.is_dir() else _PACKAGE.parent / name


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to write, which then takes the place of `path`. A kill or a full disk leaves the old one."""
    partial = Path(f"{path}.partial")
    partial.unlink(missing_ok=True)  # one left by a kill may be a link to another file
    try:
        yield partial
        partial.replace(path)
    except BaseException:
        partial.unlink(missing_ok=True)
        raise
