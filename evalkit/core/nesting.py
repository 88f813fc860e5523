"""How deep decoded JSON goes. Readers limit that, so that no later walk over it runs out of stack."""

import gc
from typing import Any


def values_at(data: Any, depth: int) -> list[Any]:
    """The values that lie inside exactly so many lists and dicts."""
    level = [data]
    while depth and level:
        level, depth = gc.get_referents(*level), depth - 1  # their items, far quicker than by a loop
    return level
