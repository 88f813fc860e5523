"""The folder that a question table's agents read, less whatever would give the answers or a secret away."""

import json
import logging
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from pathlib import Path

from evalkit.core import EvalkitError, Mount
from evalkit.core.hashing import path_digest

FILES = "/app/files"
MAX_MOUNTS = 500
SAMPLE = 8  # of the questions, by which a copy is known
HEAD_BYTES, SEARCHED_BYTES = 2**13, 2**18

TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
DOCUMENTS = (".ipynb", ".py", ".xls", ".xlsx", ".xlsm", ".ods", ".parquet")  # their header may be anywhere
WORKBOOK_TEXT = ("xl/sharedStrings.xml", "xl/worksheets/sheet1.xml", "content.xml")
SECRETS = re.compile(r".*\.env|\.envrc|\.env\.(?!example|sample|template).*")
JOB_MARK, TASK_MARK = "evalkit.json", "task.toml"
REPORT_MARK = b'<meta name="generator" content="evalkit">'


def mounts(folder: Path, table: Path, questions: Sequence[str]) -> tuple[Mount, ...]:
    """The whole folder, or its largest parts that hide nothing. `questions` are the table's first few."""
    hidden = set(_to_hide(folder, table, questions))
    if not hidden:
        return (Mount(folder, FILES),)
    if folder in hidden:
        raise EvalkitError(f"{folder} is a job or an exported task, so it holds keys. Name another folder.")
    shown = list(_around(folder, hidden, {parent for path in hidden for parent in path.parents}))
    names = sorted(str(path.relative_to(folder)) for path in hidden)
    listed = ", ".join(names[:20]) + (f" and {len(names) - 20} more" if names[20:] else "")
    if len(shown) > MAX_MOUNTS:
        raise EvalkitError(
            f"{folder} holds what agents must not see, beside more than {MAX_MOUNTS} other files: {listed}. "
            "Move those out, or put the others in a subfolder."
        )
    logging.getLogger("evalkit").warning(f"Left out of {FILES}, lest answers or secrets leak: {listed}.")
    return tuple(Mount(path, f"{FILES}/{path.relative_to(folder)}") for path in shown)


def _around(folder: Path, hidden: set[Path], above_hidden: set[Path]) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if path in hidden:
            continue
        if path.is_symlink() or not (path.is_file() or path.is_dir()):
            hidden.add(path)  # mounted by itself, a link would be followed on this machine
        elif path in above_hidden:
            yield from _around(path, hidden, above_hidden)
        else:
            yield path


def _to_hide(folder: Path, table: Path, questions: Sequence[str]) -> Iterator[Path]:
    size, stem, working = table.stat().st_size, table.name.split(".")[0], set(table.parents)
    waiting = [folder]
    while waiting:
        here = waiting.pop()
        is_working = here in working
        if not is_working and _is_ours(here):
            yield here
            continue
        for entry in os.scandir(here) if os.access(here, os.R_OK | os.X_OK) else ():
            name = entry.name.lower()
            if is_working and here / entry.name not in working and _is_work(here / entry.name, stem):
                yield here / entry.name
            elif entry.is_dir(follow_symlinks=False):
                waiting.append(here / entry.name)
            elif not entry.is_file(follow_symlinks=False):
                continue
            elif SECRETS.fullmatch(name):
                yield here / entry.name
            elif name.endswith(".html") and REPORT_MARK in _head(entry.path):
                yield from _with_its_tables(here / entry.name)
            elif _is_copy(entry, table, size) or (
                (name.endswith(TABLES + DOCUMENTS) or stem in entry.name) and _asks(entry, questions, size)
            ):
                yield here / entry.name
                above = (parent for parent in (here, *here.parents) if parent.is_relative_to(folder))
                yield from filter(Path.exists, (parent / ".git" for parent in above))  # it has the copy too


def _is_work(path: Path, stem: str) -> bool:
    """On the way down to the table itself, whatever tends to gather around it is suspect."""
    if path.name.startswith(".") or path.is_symlink():
        return True
    if path.is_dir():
        marks = (
            found for mark in (JOB_MARK, TASK_MARK) for at in ("", "*/") for found in path.glob(at + mark)
        )
        return path.name in ("jobs", "reports") or any(marks)
    return path.suffix == ".ipynb" or path.name.split(".")[0] == stem


def _is_ours(folder: Path) -> bool:
    """Whether it is a job or an exported task."""
    job, task = (os.path.isfile(folder / mark) for mark in (JOB_MARK, TASK_MARK))  # noqa: PTH113 - never raises
    return job or (task and b'exported_by = "evalkit"' in _head(folder / TASK_MARK, SEARCHED_BYTES))


def _with_its_tables(report: Path) -> Iterator[Path]:
    kept = re.compile(rf"{re.escape(report.stem)}(\.html|\.ipynb|-(tasks|trials|labels)\.\w+)")
    return (path for path in report.parent.iterdir() if path == report or kept.fullmatch(path.name))


def _is_copy(entry: os.DirEntry[str], table: Path, size: int) -> bool:
    same_size = entry.stat().st_size == size and os.access(entry, os.R_OK)
    return same_size and path_digest(Path(entry)) == path_digest(table)


def _asks(entry: os.DirEntry[str], questions: Sequence[str], table_size: int) -> bool:
    """Whether a file has the table's two columns and half of its first questions, in whatever format."""
    name, limit = entry.name.lower(), max(SEARCHED_BYTES, 2 * table_size)
    if name.endswith(DOCUMENTS):
        text = _document(entry.path, 16 * limit)
        if not _has_columns(text):
            return False
    elif _has_columns(_head(entry.path)):
        text = _head(entry.path, limit)
    else:
        return False
    return 2 * sum(_holds(text, question) for question in questions) >= len(questions)


def _has_columns(text: bytes) -> bool:
    text = text.lower()
    return all(word in text and re.search(word + rb"\b", text) for word in (b"question", b"answer"))


def _holds(text: bytes, question: str) -> bool:
    """Each format has its own escapes, so only the stretches between such characters are looked for."""
    for part in re.split(r"""["'<>&/\\\r\n\t]""", question):
        forms = {
            part.encode(errors="replace"),
            part.encode("cp1252", "replace"),
            json.dumps(part)[1:-1].encode(),
        }
        if not any(form in text for form in forms):
            return False
    return True


def _document(path: str, limit: int) -> bytes:
    """The start of a file's text, unpacked. A damaged one has none, and must not stop the load."""
    try:
        if path.lower().endswith(".parquet"):
            return _parquet(path)
        if not zipfile.is_zipfile(path):
            return _head(path, limit)
        with zipfile.ZipFile(path) as book:
            parts = [name for name in WORKBOOK_TEXT if name in book.namelist()]
            return b"".join(book.open(name).read(limit) for name in parts)
    except Exception:
        return b""


def _parquet(path: str) -> bytes:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        if not _has_columns(" ".join(file.schema_arrow.names).encode()):
            return b""
        return json.dumps(next(file.iter_batches(1000)).to_pydict(), default=str).encode()


def _head(path: str | Path, size: int = HEAD_BYTES) -> bytes:
    try:
        with open(path, "rb") as file:  # noqa: PTH123 - a Path for each file of a corpus costs as much
            return file.read(size)
    except OSError:
        return b""
