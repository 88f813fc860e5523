"""From whatever a user names as a source to its tasks."""

import inspect
import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, urlencode

from evalkit.core import Chain, EvalkitError, Task
from evalkit.core.errors import did_you_mean
from evalkit.suites.registry import BUILT_IN, get_suite, suite_names
from evalkit.tasks import TaskSet
from evalkit.tasks.table import cached_table, load_table


def load_tasks(
    source: Any,
    *,
    tasks: str | Iterable[str] | None = None,
    limit: int | None = None,
    files: str | Path | None = None,
    packages: str | Iterable[str] = (),
    **options: Any,
) -> TaskSet:
    """The tasks of a suite, a question table (a file, DataFrame or dicts), or Harbor folders or a dataset.

    `tasks` picks ids or globs, and `limit` the first few. `files` is a folder that a table's agents see at
    /app/files, and `packages` are Python requirements for the sandbox. Other options go to the suite.
    The result's `source` carries the options, as in `questions.csv?files=docs`, and loads the same tasks.
    """
    source, stored = _split(source)
    stored_packages = stored.pop("packages", [])
    packages = ([packages] if isinstance(packages, str) else list(packages or ())) or stored_packages
    given = {name: value for name, value in (options | {"files": files}).items() if value is not None}
    options = {name: values[-1] for name, values in stored.items()} | given

    loaded = _load(source, options).select(tasks, limit)
    if packages:
        loaded = replace(loaded, tasks=_with_packages(loaded.tasks, packages))
    recorded = {name: _absolute(name, value) for name, value in options.items()} | {"packages": packages}
    query = urlencode(recorded, doseq=True, safe="/=<>")
    joint = "&" if _split(loaded.source)[1] else "?"
    return replace(loaded, source=f"{loaded.source}{joint}{query}") if query else loaded


def _split(source: Any) -> tuple[Any, dict[str, list[str]]]:
    # Path.exists would raise for a query that is too long to be a file's name.
    if not isinstance(source, str) or "?" not in source or os.path.exists(source):  # noqa: PTH110
        return source, {}
    name, _, query = source.rpartition("?")
    return name, parse_qs(query)


def _load(source: Any, options: dict[str, Any]) -> TaskSet:
    if isinstance(source, Task):
        source = [source]
    if _is_list_of(Task, source):
        source = TaskSet(list(source))
    if _is_list_of(dict, source):
        source = cached_table(source)
    if isinstance(source, TaskSet):
        return _call(lambda tasks: tasks, source, options, "A set of loaded tasks")
    if hasattr(source, "columns"):
        return _call(_load_table, source, options, "A question table")
    if not isinstance(source, str | Path) or source == "":
        raise EvalkitError(
            f"Tasks come from a suite's name, a path, a DataFrame or Tasks, not {source!r:.80}."
        )

    name, _, variant = str(source).partition(":")
    path = Path(source).expanduser()
    # A built-in name wins over a folder of that name, such as an export. `./name` means the folder.
    if isinstance(source, str) and (name in BUILT_IN or (not path.exists() and name in suite_names())):
        loaded = _call(get_suite(name).load, variant or None, options, f"The suite {name}")
        return replace(loaded, source=source)
    if path.is_dir():
        from evalkit.harbor import load_folder

        return _call(load_folder, path, options, "A Harbor folder")
    if path.suffix.lower() in (".yaml", ".yml"):
        raise EvalkitError(
            f"{source} is no table of questions. A job file goes after -c: evalkit run -c {source}"
        )
    if path.exists():
        return _call(_load_table, path, options, "A question table")
    if name == "harbor":
        from evalkit.harbor import load_registry_dataset

        return replace(_call(load_registry_dataset, variant, options, "A Harbor dataset"), source=str(source))
    hint = did_you_mean(name, suite_names())
    raise EvalkitError(
        f"{str(source)!r} is no file, folder or suite.{hint} `evalkit suites` lists the suites; "
        "a dataset in Harbor's registry is named harbor:org/name@version."
    )


def _is_list_of(kind: type, source: Any) -> bool:
    return isinstance(source, list | tuple) and bool(source) and all(isinstance(one, kind) for one in source)


def _call(load: Callable[..., TaskSet], what: Any, options: dict[str, Any], kind: str) -> TaskSet:
    """Load, refusing an option that would otherwise be ignored in silence."""
    parameters = list(inspect.signature(load).parameters.values())[1:]
    if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        known = [parameter.name for parameter in parameters]
        if unknown := [name for name in options if name not in known]:
            raise EvalkitError(f"{kind} has no option {unknown[0]!r}. It has {', '.join(known) or 'none'}.")
    return load(what, **options)


def _load_table(source: Any, files: str | Path | None = None) -> TaskSet:
    def parse_hops(*arguments: Any) -> Chain:
        from evalkit import evidence  # only for a table that has hops

        return evidence.parse_hops(*arguments)

    return load_table(source, files, parse_hops)


def _with_packages(tasks: list[Task], packages: list[str]) -> list[Task]:
    """Tasks that shared an environment still do, so that it is prepared and hashed once."""
    environments = {id(task.environment): task.environment for task in tasks}
    for key, environment in environments.items():
        wanted = tuple(dict.fromkeys([*environment.packages, *packages]))
        environments[key] = replace(environment, packages=wanted)
    return [replace(task, environment=environments[id(task.environment)]) for task in tasks]


def _absolute(option: str, value: Any) -> Any:
    names_a_path = isinstance(value, Path) or option.endswith(("file", "files"))
    return str(Path(value).expanduser().resolve()) if names_a_path else value
