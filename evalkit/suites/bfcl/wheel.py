"""What evalkit takes from the makers' wheel, which has too many pinned dependencies to be installed."""

import ast
import json
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from evalkit.core.hashing import path_digest
from evalkit.suites.downloads import Pinned, cached
from evalkit.tasks.cache import keep

_NAME = "bfcl_eval-2025.8.6.2-py3-none-any.whl"
WHEEL = Pinned(
    f"bfcl/{_NAME}",
    "https://files.pythonhosted.org/packages/78/69/"
    f"a27e690eb35ffcea268ead96d657dd8ca759543aa0d6abad951ef3d31dee/{_NAME}",
    "fdb996ac963ed1c6fce1eb4884053aae4a6de282fb931665a46dbeed204a228d",
)
SIMULATORS = "bfcl_eval/eval_checker/multi_turn_eval/"
CALL_CHECKER = "bfcl_eval/eval_checker/ast_eval/ast_checker.py"


def records(wheel: zipfile.ZipFile, name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in wheel.read(f"bfcl_eval/data/{name}.json").splitlines() if line]


def simulators(wheel: zipfile.ZipFile) -> Path:
    """A folder for the sandbox with the simulators and their checker, and none of the expected calls."""
    folder = cached(f"bfcl/simulators-{path_digest(Path(str(wheel.filename)))[:12]}")
    for name in wheel.namelist():
        if name.startswith(SIMULATORS) and ".." not in name:
            keep(folder / name, wheel.read(name))
    return folder


@cache
def call_checker(wheel: Path) -> Callable[..., dict[str, Any]]:
    """The makers' single-turn checker. It compares JSON values, and evaluates nothing."""
    with zipfile.ZipFile(wheel) as archive:
        module = ast.parse(archive.read(CALL_CHECKER))
    # Its `from` imports serve Java, JavaScript and a table of models that needs every provider's library.
    module.body = [statement for statement in module.body if not isinstance(statement, ast.ImportFrom)]
    names: dict[str, Any] = {}
    exec(compile(module, CALL_CHECKER, "exec"), names)
    names["convert_func_name"] = lambda name, model: tool_name(name)
    return names["ast_checker"]


def tool_name(function: str) -> str:
    return function.replace(".", "_")  # providers allow no dot
