"""Whether a text holds a fact, however its figures and dashes are typeset."""

import re
import unicodedata
from functools import lru_cache

_THOUSANDS = re.compile(r",(?<=\d,)(?=\d{3}\b)")  # the comma comes first, which makes the search fast
_DASH = re.compile("[‐-―−]")
_DECIMAL = re.compile(r"-?\d+\.\d+")
_RUNS_IN = re.compile(r"(?<=[^\W_])|(?<=\w-)(?=\d)|(?<=\d\.)(?=\d)")
_RUNS_ON = re.compile(r"[^\W_]|(?<=\d)[-.]\d")
_ZEROS = re.compile(r"0*(?!\w)|0{4}")  # 1.5 is also 1.50, and 1.50000000002
_POINT_ZERO = re.compile(r"\.0+(?!\w)")


def plain(text: str) -> str:
    """Lower case, with one kind of dash and space, and no thousands separators."""
    if not text.isascii():  # folding is slow, and most lines need none
        text = "\n".join([line if line.isascii() else _folded(line) for line in text.split("\n")])
    return _THOUSANDS.sub("", text.lower())


def _folded(line: str) -> str:
    return _DASH.sub("-", unicodedata.normalize("NFKC", line))


def mentions(text: str, fact: str) -> bool:
    return holds(plain(text), fact)


def holds(text: str, fact: str) -> bool:
    """Whether `plain` text has the fact on its own, not as part of a longer word, id or number.

    A `*` at either end of the fact lets it run on there.
    """
    core, open_start, open_end = _parts(fact)
    at = text.find(core) if core else -1
    while at >= 0:
        end = at + len(core)
        if (open_start or not _RUNS_IN.match(text, at)) and (open_end or _ends(text, end, core)):
            return True
        at = text.find(core, at + 1)
    return False


def figure(value: str) -> str:
    """Money as people write it. Anything else stays as it is."""
    return f"{float(value):,.2f}" if re.fullmatch(r"\d+\.\d\d", value) else value


@lru_cache(maxsize=10_000)
def _parts(fact: str) -> tuple[str, bool, bool]:
    core = plain(fact).strip().strip("*").lstrip("$")
    if _DECIMAL.fullmatch(core):
        core = core.rstrip("0").removesuffix(".")
    return core, fact.startswith("*"), fact.endswith("*")


def _ends(text: str, end: int, core: str) -> bool:
    if _DECIMAL.fullmatch(core):
        return bool(_ZEROS.match(text, end))
    return not _RUNS_ON.match(text, end) or bool(_POINT_ZERO.match(text, end))
