"""Keys in which every symbol counts: formulas, paths, flags and names in code.

Each is swapped for a plain word where it stands whole, so that the rest of the answer is read as prose.
"""

from __future__ import annotations

import re

CODE = "|".join(
    [
        r"[*^=<>\\\[\]{}]|\w\(|^\(.*,.*\)$",  # operators, brackets, a call, a tuple
        r"[\w)] ?\+ ?[\w(]|\b[a-z] ?- ?[a-z\d]\b",  # x + 1 and a-b, but not C++ or Jean-Paul
        r"\w_|_\w|(^| )--?[a-zA-Z]",  # a name, a flag
        r"[^\W\d]/|/[^\W\d]|\w\.[a-z]{2,4}$",  # a path, a file
    ]
)
# What shows that a longer name, path or formula goes on before or after a piece of code.
RUNS_IN = r"([0-9A-Za-z_/\\.@^*+!~-]|[\w)] [+*/^] |\b\w - )\Z"
RUNS_ON = r"[0-9A-Za-z_(\[^]|[-./@*+=<>]+[0-9A-Za-z_(]| [+*/^] [\w(]| - \w\b"


def code_in(key: str, answer: str) -> list[str]:
    """The key, or those of its items, that are code."""
    key = key.strip("`")
    if re.fullmatch(r"[\d.,]+ [a-z]+\^\d|\(\S?[\d,]+,\d{3}\.\d\d\)", key):  # an area, or an accountant's loss
        return []
    flat = re.fullmatch(r"([(\[])([^()\[\]]*)([)\]])", key)
    if flat and "," in key and "".join(re.findall(r"[()\[\]]", answer)) in ("", flat[1] + flat[3]):
        key = flat[2]  # a list, whose brackets may be left out but not changed
    items = [key] if re.search(r"[(\[{]", key) else re.split(r"[,;] | and |\n", key)
    return [item.strip("\"' ") for item in items if re.search(CODE, item)]


def mask(text: str, pieces: list[str], question: str) -> str:
    """Put piece1, piece2 and so on for the key's pieces, and piece0 for any other code, which is a rival."""
    if not any("<" in piece for piece in pieces):
        text = re.sub(r"</?\w{1,20}>|<(\S{1,200})>", r" \1 ", text)  # a tag, or <an@address>
    for number, piece in sorted(enumerate(pieces, 1), key=lambda pair: -len(pair[1])):
        text = _replace_whole(text, piece, f" piece{number} ")
    text = re.sub(r"\[[^\[\]]{0,200}\]\((?= piece)", "(", text)  # a link's words

    def other(found: re.Match[str]) -> str:
        code = found[0].strip("`.,;:")
        is_code = (found[0][0] == "`" or re.search(CODE, code)) and re.search(r"\w", code)
        is_defined = text.startswith(" =", found.end())  # the f(x) of f(x) = 2x
        is_known = re.search(r"piece\d", code) or code in question
        return " piece0 " if is_code and not (is_defined or is_known) else found[0]

    return re.sub(r"(?<!`)`[^`\n]{1,200}`|[^\s`,;]+(?<![.:])", other, text)


def _replace_whole(text: str, piece: str, word: str) -> str:
    """Spaces around symbols and the kind of quotes do not count. Nor does case, except in a flag."""

    def replace(found: re.Match[str]) -> str:
        before, after = text[max(found.start() - 4, 0) : found.start()], text[found.end() : found.end() + 5]
        doubled = before.endswith(piece[0]) or after.startswith(piece[-1])  # == in ===
        return found[0] if doubled or re.search(RUNS_IN, before) or re.match(RUNS_ON, after) else word

    parts = re.findall(r"\w+|(?<=\w)\s+(?=\w)|\S", piece)
    literal = r"\s*".join(
        r"\b" if part.isspace() else "['\"]" if part in "'\"" else re.escape(part) for part in parts
    )
    return re.sub(
        rf"(?:\./)?{literal}(?:\(\))?", replace, text, flags=0 if piece[0] == "-" else re.IGNORECASE
    )
