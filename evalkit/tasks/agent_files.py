"""The folder that a question table's agents read, less whatever would give the answers or a secret away."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from evalkit.core import EvalkitError, Mount
from evalkit.core.wording import listed
from evalkit.tasks.giveaways import Giveaways, head

FILES = "/app/files"
MAX_MOUNTS = 500
SECRETS = re.compile(r".*\.env|\.env\.(?!example|sample|template).*|\.(envrc|netrc|git-credentials|ssh|aws)")
JOB_MARK, TASK_MARK = "evalkit.json", "task.toml"
EXPORT_MARK, REPORT_MARK = b'exported_by = "evalkit"', b'<meta name="generator" content="evalkit">'

log = logging.getLogger("evalkit")


def mounts(folder: Path, giveaways: Giveaways) -> tuple[Mount, ...]:
    """The whole folder, or else its largest parts that hold nothing to hide."""
    hidden, links = _search(folder, giveaways)
    if folder in hidden:
        raise EvalkitError(f"{folder} is a job or an exported task, so it holds keys. Name another folder.")
    if dead := [link for link in links if not Path(os.path.realpath(link)).is_relative_to(folder)]:
        log.warning(
            f"Agents cannot follow a link out of {folder}. Put a copy there: {_listed(dead, folder)}."
        )
    if not hidden:
        return (Mount(folder, FILES),)
    opened = {parent for path in hidden for parent in path.parents}
    opened |= {parent / "reports" for parent in giveaways.table.parents}  # so that a later one is not in view
    shown = list(_around(folder, hidden, opened))
    if len(shown) > MAX_MOUNTS:
        raise EvalkitError(
            f"{folder} holds what agents must not see, beside more than {MAX_MOUNTS} other files: "
            f"{_listed(hidden, folder)}. Move those out, or put the others in a subfolder."
        )
    log.warning(f"Left out of {FILES}, so that no answer or secret leaks: {_listed(hidden, folder)}.")
    return tuple(Mount(path, f"{FILES}/{path.relative_to(folder)}") for path in shown)


def _around(folder: Path, hidden: set[Path], opened: set[Path]) -> Iterator[Path]:
    """The entries to mount, going down into the `opened` folders. What cannot be mounted joins `hidden`."""
    for path in sorted(folder.iterdir()):
        if path in hidden or path.is_symlink() or not (path.is_file() or path.is_dir()):
            hidden.add(path)  # mounted by itself, a link would be followed on this machine
        elif path in opened and path.is_dir():
            yield from _around(path, hidden, opened)
        else:
            yield path


def _search(folder: Path, giveaways: Giveaways) -> tuple[set[Path], list[Path]]:
    """What to hide, and the links among the rest."""
    hidden, links, waiting = set(), [], [folder]
    above_table = set(giveaways.table.parents)
    while waiting:
        here = waiting.pop()
        is_workplace = here in above_table
        if not is_workplace and _is_job_or_export(here):
            hidden.add(here)
            continue
        for entry in os.scandir(here) if os.access(here, os.R_OK | os.X_OK) else ():
            name = entry.name.lower()
            if is_workplace and Path(entry) in above_table:
                waiting.append(Path(entry))
            elif SECRETS.fullmatch(name) or (is_workplace and _is_work(Path(entry), giveaways.stem)):
                hidden.add(Path(entry))
            elif entry.is_symlink():
                links.append(Path(entry))
            elif entry.is_dir():
                waiting.append(Path(entry))
            elif entry.is_file() and name.endswith(".html") and REPORT_MARK in head(entry.path):
                hidden.update(_with_its_tables(Path(entry)))
            elif entry.is_file() and giveaways.include(entry):
                above = (parent for parent in Path(entry).parents if parent.is_relative_to(folder))
                histories = filter(Path.exists, (parent / ".git" for parent in above))
                hidden.update([Path(entry), *histories])
    return hidden, links


def _is_work(path: Path, stem: str) -> bool:
    """On the way down to the table itself, whatever tends to gather around it is suspect."""
    if path.name.startswith(".") or path.is_symlink():
        return True
    if path.is_dir():
        marks = (at + mark for mark in (JOB_MARK, TASK_MARK) for at in ("", "*/"))
        return path.name == "jobs" or any(any(path.glob(mark)) for mark in marks)
    return path.suffix == ".ipynb" or path.name.split(".")[0] == stem


def _is_job_or_export(folder: Path) -> bool:
    # Path.is_file raises in a folder that may not be entered.
    job, task = (os.path.isfile(folder / mark) for mark in (JOB_MARK, TASK_MARK))  # noqa: PTH113
    return job or (task and EXPORT_MARK in head(folder / TASK_MARK, 2**20))


def _with_its_tables(report: Path) -> Iterator[Path]:
    written = re.compile(rf"{re.escape(report.stem)}(\.ipynb|-[a-z]+\.(csv|tsv|jsonl|parquet))")
    return (path for path in report.parent.iterdir() if path == report or written.fullmatch(path.name))


def _listed(paths: Iterable[Path], folder: Path) -> str:
    return listed(sorted(str(path.relative_to(folder)) for path in paths), 20)
