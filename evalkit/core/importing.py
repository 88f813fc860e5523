"""Finding the function that a user names."""

import sys
from importlib import import_module
from importlib.machinery import PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from evalkit.core.errors import EvalkitError
from evalkit.core.hashing import digest

_folders: set[str] = set()  # those that agents have been loaded from


def load(reference: str, is_agent: bool = False) -> Any:
    """The object named by `module:name` or `path/to/file.py:name`. The working folder is searched first."""
    module, _, name = reference.rpartition(":")
    file = Path(module).expanduser().absolute() if module.endswith(".py") else None
    folder = str(file.parent if file else Path.cwd())
    if is_agent:
        _search_first(folder)
    elif folder not in sys.path:
        sys.path.insert(0, folder)
    try:
        return getattr(_module_at(file) if file else import_module(module), name)
    except Exception as error:
        raise EvalkitError(f"Cannot load {reference}: {type(error).__name__}: {error}") from error


def _module_at(file: Path) -> ModuleType:
    name = file.stem
    if "." in name or (name in sys.modules and _file_of(sys.modules[name]) != str(file)):
        name = f"{name.replace('.', '_')}_{digest(str(file))[:8]}"
    if name not in sys.modules:
        spec = spec_from_file_location(name, file)
        assert spec and spec.loader
        sys.modules[name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(sys.modules[name])
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def _search_first(folder: str) -> None:
    """Versions of an agent lie side by side, as v1/ and v2/, and each must get its own modules."""
    for name, module in list(sys.modules.items()) if _folders - {folder} else ():
        top = name.partition(".")[0]
        elsewhere = tuple(f"{other}/{top}{end}" for other in _folders - {folder} for end in (".py", "/"))
        if _file_of(module).startswith(elsewhere) and PathFinder.find_spec(top, [folder]):
            del sys.modules[name]
    _folders.add(folder)
    sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]


def _file_of(module: object) -> str:
    return getattr(module, "__dict__", {}).get("__file__") or ""  # a lazy module would load on `getattr`
