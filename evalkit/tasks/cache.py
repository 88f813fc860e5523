"""Files that evalkit makes for tasks and keeps in its cache."""

from pathlib import Path
from uuid import uuid4

from evalkit.core.paths import cache_dir


def keep(target: Path, data: bytes) -> Path:
    """Make a cached file hold `data`. It appears whole, even while other processes write or read it."""
    if not target.is_file() or target.read_bytes() != data:
        target.parent.mkdir(parents=True, exist_ok=True)
        partial = cache_dir() / f".{uuid4().hex}"  # not beside the target, whose folder may be hashed
        try:
            partial.write_bytes(data)
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
    return target
