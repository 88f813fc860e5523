"""Text without its markup, accents and other typography, in the words that `tokens` and `reading` know."""

from __future__ import annotations

import re
import unicodedata

LETTERS = str.maketrans("łŁøØđĐı’‘“”‐‑‒–−⁄", "lLoOdDi''\"\"-----/")
# Before Unicode's own folding, which would turn 5² into 52 and ≠ into =.
SYMBOLS = {
    r"(?<=\d)[\xa0\u2009\u202f](?=\d{3}\b)(?![\d\s]{3,24},\d)": ",",
    r"[⁻⁰¹²³⁴-⁹]+": r"^\g<0>",
    r"[¼-¾⅐-⅞]": r" \g<0>",
    r"≤|\\leq?\b": "<=",
    r"≥|\\geq?\b": ">=",
    r"≠|\\neq?\b": "!=",
    r"×|\\times\b|\\cdot\b": " * ",
    r"。": ". ",
    r"(\d{1,12})[^\W\d]{0,2}?以[上下内]": r" < \1 ",
}
MARKUP = {
    r"[\u0300-\u036f\u200b-\u200d\ufeff]": "",  # accents and invisible marks
    r"~~[^~\n]{1,200}~~": " ",
    r"(?<!\w)\*\*(\S.{0,200}?)\*\*(?!\w)": r"\1",
    r"\$([^$\s]{1,40})\$(?!\d)": r"\1",
    r"\\(?:text|mathrm|mathbf|textbf)\{([^{}]{0,200})\}": r"\1",
    r"\\[dt]?frac\{(\w+)\}\{(\w+)\}": r"\1/\2",
    r"\{,\}": ",",
    r"\\(?=[%$]|(?:log|ln|sin|cos|tan|pi)\b)": "",
    r"\\boxed\{((?:[^{}]|\{[^{}]{0,40}\}){0,200})\}?": r" final answer: \1 ",
    r"\bv(?=\d+\.\d)": "",
}
_LENGTH = r"k?m|cm|mm|ft|feet|foot|miles?|inch(?:es)?|(?:kilo|centi)?met(?:er|re)s?"
MEASURES = {
    r"(?i)\bper cent\b": "%",
    r"(?i)\b(?:km|kilomet(?:er|re)s?) ?(?:/|per )h(?:our|r)?\b|(?<=\d)km/h\b": "kph",
    r"(?i)\bmiles (?:per|an) hour\b": "mph",
    r"(?i)\b(?:m/s|met(?:er|re)s per second)\b": "mps",
    rf"(?i)\b(?:square|sq\.?) ({_LENGTH})\b": r"\1^2",
    rf"(?i)\bcubic ({_LENGTH})\b": r"\1^3",
    r"(?<=\d) ?([ck]?m|ft)([23])\b": r" \1^\2",
    r"(?i)(?:° ?|\bdegrees? )c(?:elsius)?\b": " celsius",
    r"(?i)(?:° ?|\bdegrees? )f(?:ahrenheit)?\b": " fahrenheit",
    r"°": " degrees",
    r"\bU\.?S\.? (?=dollar)": "",
    r"(?<![\w.])([\d.]{1,9})k\b|(?<=[$€£])([\d.]{1,9})K\b": r"\1\2 thousand",  # 4K and 3M are names
    r"(?<=[$€£])([\d.]{1,9}) ?[Mm]\b|\b(\d{1,3}\.\d{1,3})M\b": r"\1\2 million",
    r"(?<=[$€£])([\d.]{1,9}) ?B\b|\b([\d.]{1,9}) ?bn\b": r"\1\2 billion",
    r"(?<=\d) and a half\b": ".5",
    r"\bBCE\b": "BC",
}
PROSE = {
    r"(?i)n't\b|\b(?:any|every)(?:one|body|thing) but\b|\bfar from\b|!=": " not ",
    r"(?i)\b(?:add|sum|come|total)\w{0,4} up to\b": "is",
    r"(?i)\bup to\b|\b(?:plus|moins|mas|menos|mais) de\b|\b(?:mehr|weniger) als\b|<=|>=|±": " < ",
    r"&": " and ",
    r"(?<=\d) ?/(?=[a-z]{3})": " per ",  # $5/month, and wc's "5 /app/a.txt", offer no choice
    r"^\(([$€£]?)(\d{1,3}(?:,\d{3})+(?:\.\d\d)?|\d+\.\d\d)\)$": r"\1-\2",  # as accountants write a loss
    r"\b(AB|[ABO])[ -](?i:negative)\b": r"\1-",
    r"\b(AB|[ABO])[ -](?i:positive)\b": r"\1+",
    r"-([$€£¥₹])(?=\d)": r"\1-",
    r"\b([A-Z])\. ?(?=[A-Z]\.)": r"\1",  # J. K. Rowling
    r"(?<=[\d.]) ?\[\d\d?\]": "",  # a citation
    r"(?<=\w) \* +(?=\w)|(?<=\d)(?:\*| x )(?=\d)": " × ",
    r"(?<=\d) ?[-/] ?(?=[\d.]{1,20} ?=)": " ÷ ",  # either way, no result
    r"\\?\bsqrt ?[({]": "√",
    r"\b[CcLlDdJjNn]'(?=[a-z]{2})": "",  # c'est
    r"(?m)^ {0,8}\d{1,3}[.)] (?=\S)|[*`]|(?<![^\W_])_|_(?![^\W_])|</?\w{1,20}>": " ",  # list numbers, markup
    r"(?im)^[ #]{0,9}(final )?answer {0,9}$": r"\1answer:",
}

# Chinese and Japanese have no spaces, and Korean joins particles to their word. The words that carry a
# sentence's logic are put into English, and what lies between them is taken as one word.
PARTICLES = {
    " is not ": r"(?:では|じゃ)(?:な[いく]|ありません)|(?:[이가은는] )?아(?:닙니다|니다|니라|니에요)",
    " not ": r"[并並]?不[是在为為]?|[没沒]有|[并並]非",
    " or ": r"或者?是?|[还還]是|または|もしくは|あるいは|か(?![ら\W]|$)|또는|혹은",
    " over ": r"超[过過]|至少|最多|少[于於]",
    " maybe ": r"可能|也[许許]|かもしれ",
    " answer ": r"(?:正[确確]|最[终終])?答案|答え|正解|정답",
    " so ": r"所以|因此|したがって",
    " but ": r"但是?|而是?|しかし",
    " it ": r"我?(?:认为|認為|觉得)|[应應][该該]|一共|[总總]共|大?[约約]|と思います|それ|これ|さん|様",
    " and ": r"[和与與及]|と|(?<=\w)[와과]\b",
    " is ": r"位[于於]|[是为為在有叫了]|です|でした|である|[はがをにでだ]"
    r"|(?<=\w)(?:입니다|이다|이에요|예요|[은는이가을를])\b",
    "'s ": r"[的の]|(?<=\w)의\b",
}
ASIAN = r"[\u3041-\u30ff\u3400-\u9fff\uac00-\ud7a3]+"


def plain(text: str) -> str:
    """What holds of code as of prose."""
    text = unicodedata.normalize("NFKD", _rewrite(text, SYMBOLS)).translate(LETTERS)
    # The marks that are left tell words apart, as in バス and パス.
    return _rewrite(unicodedata.normalize("NFC", _rewrite(text, MARKUP)), MEASURES)


def prose(text: str, key: str) -> str:
    """The rest, once code has been taken out of `plain` text. No particle is looked for inside the key."""
    return _rewrite(_spaced(text, key) if re.search(ASIAN, text) else text, PROSE)


def _spaced(text: str, key: str) -> str:
    english = dict(enumerate(PARTICLES, 1))
    whole = sorted(re.findall(ASIAN, key), key=len, reverse=True)
    pattern = "|".join([*whole, *(f"({particle})" for particle in PARTICLES.values())])
    text = re.sub(pattern, lambda found: english.get(found.lastindex or 0, found[0]), text)
    return re.sub(rf"(?<=\d)[千万亿億]|{ASIAN}", r" \g<0> ", text).replace(" 's ", "'s ")


def _rewrite(text: str, rules: dict[str, str]) -> str:
    for pattern, replacement in rules.items():
        text = re.sub(pattern, replacement, text)
    return text
