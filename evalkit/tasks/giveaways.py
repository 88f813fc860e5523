"""Whether a file gives a table's answers away, told by its content. Of most files, nothing is read."""

import json
import os
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from evalkit.core.hashing import path_digest

SAMPLE = 8  # of the questions, by which a copy is known
HEAD_BYTES, SEARCHED_BYTES = 2**13, 2**18
TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json")
DOCUMENTS = (".ipynb", ".py", ".xls", ".xlsx", ".xlsm", ".ods", ".parquet")  # their header may be anywhere
WORKBOOK_TEXT = ("xl/sharedStrings.xml", "xl/worksheets/sheet1.xml", "content.xml")
EXPORTED_TRIALS = re.compile(rb'(\xef\xbb\xbf)?"task"[,\t]"attempt"|\{"task": ?.*?, ?"attempt":')


class Giveaways:
    def __init__(self, table: Path, questions: Sequence[str]) -> None:
        self.table, self.questions = table, questions
        self.stem, self.size = table.name.split(".")[0], table.stat().st_size

    def include(self, file: os.DirEntry[str]) -> bool:
        """The table's bytes, its columns with half of `questions` in any format, or a job's exported rows."""
        may_be_same = file.stat().st_size == self.size and os.access(file, os.R_OK)
        if may_be_same and path_digest(Path(file)) == path_digest(self.table):
            return True
        name, limit = file.name.lower(), max(SEARCHED_BYTES, 2 * self.size)
        if name.endswith(DOCUMENTS):
            start = _unpacked(file.path, 16 * limit)
        elif name.endswith(TABLES) or self.stem in file.name:
            start = head(file.path)
        else:
            return False
        if EXPORTED_TRIALS.match(start, 0, HEAD_BYTES):
            return True
        if not _has_columns(start):
            return False
        text = start if name.endswith(DOCUMENTS) else head(file.path, limit)
        return 2 * sum(_holds(text, question) for question in self.questions) >= len(self.questions)


def head(path: str | Path, size: int = HEAD_BYTES) -> bytes:
    """The start of a file. What cannot be read here cannot be read by an agent either."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123 - a Path for each file of a corpus costs as much
            return file.read(size)
    except OSError:
        return b""


def _has_columns(text: bytes) -> bool:
    text = text.lower()
    return all(re.search(word, text) for word in (rb"question\b", rb"answer\b"))


def _holds(text: bytes, question: str) -> bool:
    """Each format has its own escapes, so only the stretches between such characters are looked for."""
    for part in re.split(r"""["'<>&/\\\r\n\t]""", question):
        forms = {part.encode(encoding, "replace") for encoding in ("utf-8", "cp1252")}
        if not any(form in text for form in forms | {json.dumps(part)[1:-1].encode()}):
            return False
    return True


def _unpacked(path: str, limit: int) -> bytes:
    """The start of a document's text. A damaged one has none, and must not stop the load."""
    try:
        if path.lower().endswith(".parquet"):
            return _parquet(path)
        if not zipfile.is_zipfile(path):
            return head(path, limit)
        with zipfile.ZipFile(path) as book:
            return b"".join(book.open(name).read(limit) for name in WORKBOOK_TEXT if name in book.namelist())
    except Exception:
        return b""


def _parquet(path: str) -> bytes:
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        header = json.dumps(dict.fromkeys(file.schema_arrow.names)).encode()
        if not _has_columns(header):
            return header
        return header + json.dumps(next(file.iter_batches(1000)).to_pydict(), default=str).encode()
