"""Counts, lists and amounts, spelled alike in messages, on the terminal and on pages."""

from collections.abc import Sequence
from math import floor, log10


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[object], most: int = 8) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(str, names[:most])) + more


def duration(seconds: float) -> str:
    for size, unit in ((3600, "h"), (60, "min")):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    if seconds < 0.1:
        return f"{seconds * 1000:.0f} ms"
    return f"{seconds:.0f} s" if seconds >= 10 else f"{seconds:.2g} s"


def dollars(amount: float) -> str:
    """To the cent, or to two significant digits where that would lose them."""
    decimals = 1 - floor(log10(abs(amount))) if 0 < abs(amount) < 0.1 else 2
    return f"${amount:,.{decimals}f}"
