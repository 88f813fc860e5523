"""Text as words, codes, and numbers with their units."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fractions import Fraction

ONES = "one|two|three|four|five|six|seven|eight|nine"
SMALL = f"zero|{ONES}|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
VALUES = {word: value for value, word in enumerate(SMALL.split("|"))}
VALUES |= {word: 10 * value for value, word in enumerate(TENS.split("|"), 2)}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "lakh": 10**5, "million": 10**6, "crore": 10**7}
SCALES |= {"billion": 10**9, "trillion": 10**12, "千": 10**3, "万": 10**4, "亿": 10**8, "億": 10**8}


def _synonyms(groups: str) -> dict[str, str]:
    """Each name, and its plural, to the first of its group."""
    names = [(name, group.split()[0]) for group in groups.split(",") for name in group.split()]
    return {f"{name}s": first for name, first in names if len(name) > 1} | dict(names)


CURRENCIES = _synonyms("$ usd, € eur, £ gbp, ¥ jpy cny, ₹ inr, cad, aud, chf")  # these may stand first
UNITS = CURRENCIES | _synonyms(
    "$ dollar, € euro, £ pound lb, ¥ yen yuan 元 円, ₹ rupee, chf franc, cent, % percent, ‰, "
    "km kilometer kilometre, m meter metre, cm centimeter centimetre, mm millimeter millimetre, "
    "mile mi, yard yd, ft foot feet, inch inches, kph, mph, mps, acre, hectare, "
    "ton tonne, kg kilogram kilo, g gram, mg milligram, mcg μg microgram, oz ounce, "
    "l liter litre, ml milliliter millilitre, gallon, celsius, fahrenheit, kelvin, "
    "ns nanosecond, μs microsecond, ms millisecond, s second sec, minute min, h hour hr, "
    "day, week, month, year yr, bit, byte, kb kilobyte, mb megabyte, gb gigabyte, tb terabyte, "
    "kib, mib, gib, kbps, mbps, gbps, hz, khz, mhz, ghz, w watt, kw kilowatt, kwh, v volt, kcal, px pixel"
)

_BELOW_100 = rf"(?:(?:{TENS})(?:[- ](?:{ONES})\b)?|{SMALL})\b"
_BELOW_1000 = rf"{_BELOW_100}(?: hundred(?: (?:and )?{_BELOW_100})?)?"
_SPELLED = rf"\b{_BELOW_1000}(?: (?:thousand|[mb]illion)(?: (?:and )?{_BELOW_1000})?){{0,3}}"
_GROUPED = r"[1-9]\d{0,2}(?:,\d{3}){1,12}|[1-9]\d?(?:,\d\d){1,3},\d{3}"  # the second is Indian
_DIGITS = rf"-?(?:{_GROUPED}|0|[1-9]\d{{0,39}}|(?=\.\d))(?:\.\d{{1,40}})?(?:e[+-]?\d\d?)?"
_LETTER = r"(?:[^\W_]|[\u0900-\u0963\u0966-\u109f\u1780-\u17d3])"  # \w lacks the vowels of Hindi or Thai
# 16GB has a unit. 5G and the 1990s have none.
_ATTACHED = "|".join(["(?-i:[ghlmVW])", *(unit for unit in UNITS if 1 < len(unit) < 5 and unit.isalpha())])
# Left for `re` to compile on first use, which a run whose answers are all exact never makes.
TOKEN = (
    r"(?i)(?:(?P<mixed>(?<![\w.])-?[1-9]\d{0,8} [1-9]/[1-9]\d?\b(?!/))"
    rf"|(?P<number>(?<![\w.]){_DIGITS})(?:st|nd|rd|th)?(?:(?![\w+]|[-/:.]\d)|(?=(?:{_ATTACHED})\b))"
    rf"|(?P<spelled>(?!(?<=the )one\b|(?<=no )one\b|one of\b){_SPELLED})"
    r"|(?P<code>(?:(?<!\w)-(?=\d))?(?=[\w.-]{0,40}[\d@])\w+(?:(?:[-.@]|(?<=\d)[/:](?=\d))\w+)*\+?)"
    rf"|(?P<word>{_LETTER}+(?:[+#]{{1,2}}(?!\w)|-(?![\w-]))?|[$€£¥₹%‰=<>])"
    r")(?:(?<=\w)'s\b)?"
)
# Scripts with no capitals, in which any word may be a name: Han, katakana and Hangul.
UNCASED_NAME = r"[\u30a1-\u30ff\u3400-\u9fff\uac00-\ud7a3]+"


@dataclass
class Token:
    text: str  # in lower case, or a number's exact value. That of 0.75 is 3/4, so it equals that code
    kind: str = "edge"  # word, number, or code: an identifier such as 007 or pers-12, compared as typed
    gap: str = "."  # the punctuation before it
    capital: bool = False
    sentence: int = -1
    aside: bool = False  # it stands in brackets, or after "because" or ", which"
    unit: str = ""
    possessive: bool = False
    questioned: bool = False


EDGE = Token("")  # what lies before the first token and after the last


def tokenize(text: str, as_typed: bool = False) -> list[Token]:
    """With `as_typed`, numbers are codes, so that 3.10 is not 3.1."""
    tokens: list[Token] = []
    end, sentence, bracketed, reasoning = 0, 0, False, False
    for found in re.finditer(TOKEN, text):
        gap, end = text[end : found.start()].replace(" ", ""), found.end()
        if gap and gap[0] != ":" and re.search(r"[.!?\n]", gap):
            sentence += 1
        if "(" in gap or ")" in gap:
            bracketed = gap.rfind("(") > gap.rfind(")")
        word, kind = _read(found, as_typed)
        reasoning = word == "because" or (gap, word) == (",", "which") or (reasoning and not gap)
        capital = found[0][0].isupper() or bool(not word.isascii() and re.fullmatch(UNCASED_NAME, word))
        token = Token(word, kind, gap, capital, sentence, bracketed or reasoning)
        token.possessive = "'" in found[0]
        _append(tokens, token)
        tokens[-1].questioned = text[end : end + 3].lstrip().startswith("?")
    return tokens


def _read(found: re.Match[str], as_typed: bool) -> tuple[str, str]:
    """A token's text and kind."""
    kind = found.lastgroup or ""
    word = found[kind].casefold()
    if kind == "spelled":
        return str(_spelled_value(word)), "number"
    if kind == "mixed":
        whole, part = map(Fraction, word.split())
        return str(whole + part if whole > 0 else whole - part), "number"
    if kind == "number":
        return (word, "code") if as_typed else (str(Fraction(word.replace(",", ""))), kind)
    return word, kind


def _spelled_value(text: str) -> int:
    total = group = 0
    for word in re.split("[- ]", text):
        if word == "hundred":
            group *= 100
        elif word in SCALES:
            total, group = total + group * SCALES[word], 0
        else:
            group += VALUES.get(word, 0)
    return total + group


def _append(tokens: list[Token], token: Token) -> None:
    """Add a token, folding "minus", "$", "million", "km" and the 2 of km^2 into their number."""
    last = tokens[-1] if tokens and not token.gap else EDGE
    if last.kind == "number" and token.text in SCALES and len(last.text) < 20:
        last.text = str(Fraction(last.text) * SCALES[token.text])
    elif last.kind == "number" and token.text in UNITS and not last.unit:
        last.unit = UNITS[token.text]
    elif last.unit == "$" and token.text in CURRENCIES and token.text != "$":  # $5 CAD
        last.unit = CURRENCIES[token.text]
    elif token.kind == "number" and last.text in CURRENCIES:
        last.kind, last.unit, last.text = "number", CURRENCIES[last.text], token.text
        _append(tokens, tokens.pop())  # minus $5
    elif token.kind == "number" and last.text in ("minus", "negative"):
        last.kind, last.unit, last.text = "number", token.unit, str(-Fraction(token.text))
    elif token.gap == "^" and tokens and tokens[-1].unit.isalpha():
        tokens[-1].unit += f"^{token.text}"
    else:
        tokens.append(token)
