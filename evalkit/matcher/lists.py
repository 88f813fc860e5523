"""Keys that are lists, and whether their order counts."""

from __future__ import annotations

import re

from .tokens import Token

MOST_ITEMS = 50  # of a list that may be given in another order
ASKS_FOR_AN_ORDER = (
    r"(?i)\b(order(ed)?|sort\w*|rank\w*|sequence|alphabetic\w*|chronologic\w*|(a|de)scending|(in|de)creasing"
    r"|respectively|first|last|next|top|then|and|steps|route|path|coordinates|format|from\b.{1,60}\bto"
    r"|print(s|ed)?|outputs?|returns?)\b"
)


def is_set(key: list[Token], question: str) -> bool:
    """Whether the order of the key's items means nothing. "What is the point?" may ask for 3, 4."""
    if any(token.kind == "number" for token in key):
        asking = r"(?i)\b(which|list|all)\b"
    else:
        asking = r"(?i)^$|\b(which|what|who|list|name|all)\b"
    return bool(re.search(asking, question)) and not re.search(ASKS_FOR_AN_ORDER, question)


def items_of(key: list[Token]) -> list[list[Token]]:
    """The items of a key that is a list. Any other key has none."""
    items: list[list[Token]] = [[]]
    for token in key:
        if token.text == "and" or re.search(r"[,;|、\n]", token.gap):
            items.append([])
        if token.text != "and":
            items[-1].append(token)
    items = [item for item in items if item]
    return items if 1 < len(items) <= MOST_ITEMS else []


def as_listed(answer: list[Token], items: list[list[Token]], any_order: bool) -> list[Token]:
    """The key in the order in which the answer last lists all its items, or nothing if it never does."""
    words = [token.text for token in answer]
    spelled = [([token.text for token in item], item) for item in items]
    if any_order:
        spelled.sort(key=lambda pair: -len(pair[0]))  # "New York City" is tried before "New York"
    openers = {item[0].text for item in items}
    for start in reversed([index for index, word in enumerate(words) if word in openers]):
        left, listed = list(spelled), list[Token]()
        while left:
            at = start + len(listed)
            if words[at : at + 1] == ["and"]:
                listed.append(answer[at])
                at += 1
            due = left if any_order else left[:1]
            fitting = next((pair for pair in due if words[at : at + len(pair[0])] == pair[0]), None)
            if not fitting:
                break
            left.remove(fitting)
            listed += fitting[1]
        if not left:
            return listed
    return []
