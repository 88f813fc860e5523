"""What sandboxes keep in the cache. An entry is a folder that is made once, whoever else is making it."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from evalkit.core.hashing import digest
from evalkit.core.paths import cache_dir

About = dict[str, Any]


def store_dir() -> Path:
    folder = cache_dir() / "sandboxes"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # images hold setuid programs
    return folder


def stored(section: str, key: object, make: Callable[[Path], About]) -> Path:
    """The entry for `key`. `make` fills its folder, and returns a `description` and what else to keep."""
    folder = store_dir() / section / digest(key)[:24]
    if not folder.exists():
        with locked(folder):
            if not folder.exists():
                partial = folder.with_suffix(".partial")
                remove(partial)
                partial.mkdir()
                facts = make(partial)
                (partial / "about.json").write_text(json.dumps({"size": size_of(partial)} | facts))
                partial.rename(folder)
    os.utime(folder)  # pruning goes by the last use
    return folder


def about(folder: Path) -> About:
    return json.loads((folder / "about.json").read_text())


def size_of(folder: Path) -> int:
    return sum(os.lstat(f"{parent}/{name}").st_size for parent, _, names in os.walk(folder) for name in names)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    from filelock import FileLock

    folder.parent.mkdir(exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        yield


def remove(folder: Path) -> None:
    if not folder.exists():
        return
    for parent, children, _ in os.walk(folder):  # images hold folders that their owner may not change
        for child in (Path(parent, name) for name in children):
            if not child.is_symlink():
                child.chmod(0o700)
    shutil.rmtree(folder)


def context_key(context: Path) -> str:
    """Changes with whatever a build can see: names, contents, permissions and the targets of links."""

    def describe(path: Path) -> object:
        if path.is_symlink():
            return str(path.readlink())
        return [path.stat().st_mode, path if path.is_file() else None]

    return digest({str(path.relative_to(context)): describe(path) for path in context.rglob("*")})
