"""The suites that can be loaded by name: evalkit's own, and those of other packages."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from evalkit.core import EvalkitError
from evalkit.suites.downloads import Pinned
from evalkit.tasks import TaskSet

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

ENTRY_POINT_GROUP = "evalkit.suites"

# Each is a module of this package with a SUITE, imported only when asked for.
BUILT_IN = (
    "contextbench",
    "synthetic",
    "dabstep",
    "frames",
    "nexus",
    "bfcl",
    "tau2",
    "terminal-bench",
    "behaviour",
)


@dataclass(frozen=True)
class Suite:
    """A benchmark. `load(variant, **options)` gets what follows the colon in `name:variant`, or None."""

    name: str
    load: Callable[..., TaskSet]
    description: str = ""
    size: int | str = ""
    licence: str = ""
    credit: str = ""
    judge: str = ""
    differences: str = ""  # from the makers' own harness
    files: tuple[Pinned, ...] = ()  # what it downloads, for `evalkit doctor`


def suite_names() -> list[str]:
    return [*BUILT_IN, *sorted(_entry_points().names - set(BUILT_IN))]


def get_suite(name: str) -> Suite:
    if name not in BUILT_IN and name not in suite_names():
        raise EvalkitError(f"There is no suite {name!r}. The suites are {', '.join(suite_names())}.")
    built_in = f"evalkit.suites.{name.replace('-', '_')}:SUITE"
    target = built_in if name in BUILT_IN else _entry_points()[name].value
    try:
        suite = resolve_name(target)
    except Exception as error:
        raise EvalkitError(f"The suite {name!r} ({target}) cannot be imported: {error!r}") from error
    if not isinstance(suite, Suite):
        raise EvalkitError(f"The entry point of the suite {name!r} ({target}) must name a Suite.")
    return suite


def check_variant(suite: str, variant: str | None, known: Collection[str]) -> None:
    if variant is not None and variant not in known:
        choices = ", ".join([suite, *(f"{suite}:{name}" for name in known)])
        raise EvalkitError(f"There is no {suite}:{variant}. Choose from {choices}.")


def _entry_points() -> "EntryPoints":
    from importlib.metadata import entry_points

    return entry_points(group=ENTRY_POINT_GROUP)
