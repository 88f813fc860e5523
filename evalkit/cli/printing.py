"""Results on the terminal: strict JSON, or aligned text in which nothing from a job is read as markup."""

import json
import re
from collections.abc import Iterable, Sequence
from math import isfinite
from typing import Annotated, Any

import typer

from evalkit.core.wording import dollars, duration

AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Cluster = Annotated[
    str | None,
    typer.Option(
        metavar="COLUMN", help="Treat tasks that share this column's value as related; `task` for none."
    ),
]
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]")


def print_json(value: Any) -> None:
    print(json.dumps(_strict(value), indent=2, default=str, allow_nan=False))


def print_line(text: str = "", style: str = "") -> None:
    _print(_text(text, style))


def print_notes(notes: Sequence[str]) -> None:
    if notes:
        print_table([("!", note) for note in dict.fromkeys(notes)], style="yellow")


def print_table(
    rows: Iterable[Sequence[Any]], header: Sequence[str] = (), left: int | None = None, style: str = "dim"
) -> None:
    """After a blank line. The first `left` columns hold words and the rest numbers.

    With no header, the first column holds labels.
    """
    from rich.table import Table

    table = Table(box=None, show_header=bool(header), header_style="dim", padding=(0, 0, 0, 2))
    rows = list(rows)
    for place, name in enumerate(header or [""] * len(rows[0])):
        is_number = left is not None and place >= left
        is_label = not header and place == 0
        table.add_column(
            _text(name),
            justify="right" if is_number else "left",
            no_wrap=is_number or is_label,
            overflow="fold",
            style=style if is_label else "",
        )
    for row in rows:
        table.add_row(*map(_text, row))
    print_line()
    _print(table)


def amount(measure: str, value: float) -> str:
    """Seconds, dollars or a count, as short as is still useful."""
    if not isfinite(value):
        return "n/a"
    if measure == "cost":
        return dollars(value)
    if measure == "seconds":
        return duration(value)
    return f"{value:,.0f}" if value >= 100 else f"{value:.1f}"


def harmless(value: Any) -> str:
    """With no control codes for the terminal to obey."""
    return CONTROL.sub(" ", str(value))


def _text(value: Any, style: str = "") -> Any:
    from rich.text import Text

    return Text(harmless(value), style)


def _print(content: Any) -> None:
    from rich.console import Console

    console = Console()
    console.width = console.width if console.is_terminal else 120
    console.print(content)


def _strict(value: Any) -> Any:
    """JSON has no NaN or infinity."""
    if isinstance(value, dict):
        return {str(name): _strict(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not isfinite(value) else value
