"""One spelling for the kind of thing that the key is: a date, a time, a range, a choice, a piece of code."""

from __future__ import annotations

import re

from .literals import code_in, mask
from .typography import plain, prose

MONTHS = "january february march april may june july august september october november december"
_MONTH = "(?P<m>" + "|".join(f"{name}|{name[:3]}" for name in MONTHS.split()) + "|sept)"
_DAY, _YEAR = r"(?P<d>\d\d?)(?:st|nd|rd|th)?", r"(?P<y>\d{4})"
DATES = (
    rf"{_YEAR}[-/.年](?P<m>\d\d?)[-/.月]{_DAY}日?(?:[ T]00:00(?::00)?Z?|T(?=\d))?",
    rf"{_DAY}\.(?P<m>\d\d?)\.{_YEAR}",
    rf"(?P<d>1[3-9]|[23]\d)[-/](?P<m>\d\d?)[-/]{_YEAR}",
    rf"(?P<m>\d\d?)[-/](?P<d>1[3-9]|[23]\d)[-/]{_YEAR}",
    rf"{_DAY}\.?[- ](?:of )?{_MONTH}[.,]?[- ]{_YEAR}",
    rf"{_MONTH}\.? (?:the )?{_DAY},? {_YEAR}",
    r"(?P<m>\d\d?)/(?P<d>1[3-9]|[23]\d)/(?P<y>\d\d)",  # as spreadsheets shorten them
    r"(?P<d>1[3-9]|[23]\d)/(?P<m>\d\d?)/(?P<y>\d\d)",
    rf"{_DAY}-{_MONTH}-(?P<y>\d\d)",
)
MONTHS_OF_YEARS = (rf"{_MONTH}[.,]? (?:of )?{_YEAR}", rf"{_YEAR}-(?P<m>0[1-9]|1[0-2])")
DAYS_OF_MONTHS = (rf"{_MONTH}\.? (?:the )?{_DAY}", rf"{_DAY} (?:of )?{_MONTH}")
UNCLEAR_DATE = r"\b0?(\d\d?)/0?(\d\d?)/(\d{4})\b"  # what DATES leaves: 3/4/2024 is in March or in April
TIME = (
    r"(?ai)(?<![\w:.])(?=\d\d?(?::\d\d| ?[ap]\.?m\b))(?P<hour>\d\d?)(?P<minute>:\d\d)?(?::00Z?)?"
    r"(?: ?(?P<half>[ap])\.?m)?(?![\w:])"
)
_AMOUNT = r"(\d{1,12}(?:\.\d{1,12})?)"
RANGE = rf"(?i)(?<![\w.,-])(?:between {_AMOUNT} and |{_AMOUNT}(?: to | ?- ?))(?=\d)"
NUMBER_ABROAD = (  # 1.234,5 or 85 000
    r"(?<![\d.,])(?:(?:\d{1,3}(?:[. ']\d{3}){1,6}|\d{1,20}),(?:\d\d?|\d{4,20})"
    r"|\d{1,3}(?:[ ']\d{3}){1,6}|\d{1,3}(?:\.\d{3}){2,6})(?!,?\d)"
)
ONE_AMOUNT = r"\D{0,4}\d[\d.,' ]*(?<!, )\D*"
PHONE = r"(?=.*[-+(])\+?(?:[ ()-]{0,2}\d){9,15}"
CHOICE = r"[\W_]*(?i:answer\W+)?[A-H][).] "
ASKS_FOR_A_LABEL = (
    r"(?i)\b(what|which) (\w+ ){0,3}(version|release|section|chapter|clause|id|code)\b|\bwhich (?-i:[A-Z])"
)


def respell(answer: str, key: str, question: str) -> list[str]:
    """All three, ready for `tokenize`."""
    # The options may be in a file, and then only an answer such as "B) Paris" shows that there are any.
    options = "".join(options_in(question)) or ("ABCDEFGH" if re.match(CHOICE, answer) else "")
    answer, key, question = map(plain, (answer, key, question))
    if (letter := key.strip("().").upper()) in list(options):
        texts = [_letters_as_codes(answer, options), _letters_as_codes(letter, options), question]
    elif pieces := code_in(key, answer):
        texts = [mask(answer, pieces, question), mask(key, pieces, ""), question]
    else:
        texts = [_in_notation_of(key, text) for text in (answer, key, question)]
    return [prose(text, key) for text in texts]


def is_label(key: str, question: str) -> bool:
    """Whether a key such as 3.10 or 1e5 names something, and is no amount."""
    found = re.fullmatch(r"(?i)(v)?\d+[.e]\d+", key)
    return bool(found and (found[1] or re.search(ASKS_FOR_A_LABEL, question)))


def options_in(question: str) -> dict[str, str]:
    """The choices of a multiple-choice question, by their letter."""
    parts = re.split(r"(?:^|\s)\(?([A-Ja-j])[).:] ", question)
    letters = "".join(parts[1::2]).upper()
    if len(letters) < 2 or not "ABCDEFGHIJ".startswith(letters):
        return {}
    return {letter: parts[2 * n].partition("\n")[0].strip(" ,;.?") for n, letter in enumerate(letters, 1)}


def _letters_as_codes(answer: str, options: str) -> str:
    """A and I are words too, and a small letter is a choice only when no word follows it."""
    word = r"[AI] (?!(?:is|was|and|or|because|since|as)\b)[a-z]|[a-j] \w|I'"
    letter = rf"(?<![\w'.-])(?!{word})(?i:[{options}])(?![\w+#'-]|\.\w)"
    return re.sub(letter, lambda found: f"option{ord(found[0].upper())}", answer)


def _in_notation_of(key: str, text: str) -> str:
    if re.search(TIME, key):
        says_half = re.search(r"(?i)[ap]\.?m\b|\b(0\d|1[3-9]|2\d):", key)
        text = re.sub(r"(?<=\d)(T|,? at )(?=\d\d?:)", " ", text)
        text = re.sub(TIME, lambda time: _clock(time, bool(says_half)), text)
    if re.search(r"\d{4}-\d\d-\d\d|\d/\d{4}", _dates(key, DATES)):
        return re.sub(UNCLEAR_DATE, r"\1/\2/\3", _dates(text, DATES))
    for patterns in (MONTHS_OF_YEARS, DAYS_OF_MONTHS):
        if any(re.fullmatch(f"(?ai){pattern}", key) for pattern in patterns):
            return _dates(text, patterns)
    if re.fullmatch(PHONE, key) and not key.startswith("-"):
        digits = re.sub(r"\D", "", key)
        return re.sub(rf"(?<![\w-])[+(]?{'[ ().-]{0,2}'.join(digits)}(?!-?\w)", f"tel{digits}", text)
    if re.match(RANGE, key):
        return re.sub(RANGE, r"\1\2-", text)
    if re.fullmatch(ONE_AMOUNT, key) and not re.search(r",.*,\d\d?\b|, ", key):
        return re.sub(NUMBER_ABROAD, lambda found: re.sub("[. ']", "", found[0]).replace(",", "."), text)
    return text


def _clock(time: re.Match[str], says_half: bool) -> str:
    """On the 24-hour clock. A key such as 2:30 does not say which half of the day it means."""
    hour = int(time["hour"])
    if time["half"] and says_half:
        hour = hour % 12 + 12 * (time["half"] in "pP")
    return f"{hour:02}{time['minute'] or ':00'}"


def _dates(text: str, patterns: tuple[str, ...]) -> str:
    def iso(date: re.Match[str]) -> str:
        parts, names = date.groupdict(), [name[:3] for name in MONTHS.split()]
        month = int(parts["m"]) if parts["m"].isdigit() else names.index(parts["m"][:3].casefold()) + 1
        day = f"-{int(parts['d']):02}" if "d" in parts else ""
        year = parts.get("y", "0000")
        century = "" if len(year) == 4 else "20" if int(year) < 50 else "19"
        return f"{century}{year}-{month:02}{day}{' ' * date[0].endswith('T')}"

    for pattern in patterns:
        text = re.sub(rf"(?ai)(?<![\w./-]){pattern}(?:(?<=T)|(?!\w))", iso, text)
    return text
