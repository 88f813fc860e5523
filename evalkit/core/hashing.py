"""Content hashes of data and files."""

import hashlib
import json
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

# What appears in a folder that someone has only looked at, and so must not make a task a new one.
CLUTTER = {".DS_Store", "Thumbs.db", ".ipynb_checkpoints", "__pycache__", ".pytest_cache"}


def digest(data: Any) -> str:
    """SHA-256 of JSON-like data. A `Path` counts by its content, wherever it lies."""
    return hashlib.sha256(json.dumps(data, sort_keys=True, default=_plain).encode()).hexdigest()


def path_digest(path: Path) -> str:
    """SHA-256 of a file, or of the names and contents of a folder's files."""
    if path.is_dir():
        files = {file.relative_to(path): file for file in path.rglob("*") if file.is_file()}
        return digest({str(name): file for name, file in files.items() if CLUTTER.isdisjoint(name.parts)})
    status = path.stat()
    return _file_digest(path, status.st_size, status.st_mtime_ns)


@lru_cache(maxsize=100_000)
def _file_digest(path: Path, size: int, modified: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return path_digest(value)
    return dict(value) if isinstance(value, Mapping) else str(value)
