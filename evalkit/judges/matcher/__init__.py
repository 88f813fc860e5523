"""Whether a short answer says what the key says. Standard library only: exported tasks carry this file.

An answer may mention the key and its rivals (other numbers, other names) many times. Each mention is
ranked by how firmly the answer commits to it, and the answer is right when only the key ranks highest.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


MOST_READ = 20_000  # characters at each end of a long answer, which is where conclusions stand
MOST_ITEMS = 50  # of a list that may be given in another order

DENIALS = _set("not no never neither nor cannot without except unlike than instead rather whether if")
BOUNDS = _set("least most over under above below < >")
CHOICES = _set("or vs versus either")
DOUBTS = _set("maybe possibly perhaps might could alternatively")
PREPOSITIONS = _set("in of on at from across with by for among compared")
CONCLUSIONS = _set("therefore thus hence so consequently overall")
VERBS = _set("is are was were has have had does do did be will would can should owns wins")
GLUE = (DENIALS | CHOICES | DOUBTS | PREPOSITIONS | CONCLUSIONS | VERBS) | _set(
    "a an the and but to as i it he she they we you his her their its my this that there here who which "
    "yes answer final result name named called total about approximately exactly probably only just "
    "actually however both while whereas because since based according after mr mrs ms dr id"
)
MORE, LESS = _set("more most higher highest"), _set("fewer fewest less least lower lowest")
TRUTHS = _set("yes no true false")
SAME_TRUTHS = ({"yes", "true"}, {"no", "false"})
COMPARING = r"more|most|less|least|fewer|first|last|(high|low|old|young|larg|bigg|earli|lat)e(r|st)"
GIVING_UP = (
    r"not (able )?(to |be )?(determine|find|found|locate|identif|tell|know)|\b(unable|unknown|tied?)\b"
)
END_OF_THOUGHT = r"</think(?:ing)?>|<\|channel\|>final(?:<\|message\|>)?|assistantfinal|^final(?=[A-Z*])"
THOUGHT = r"\s*(<think(ing)?>|<\|channel\|>analysis|analysis[A-Z])"

ONES = "one|two|three|four|five|six|seven|eight|nine"
SMALL = f"zero|{ONES}|ten|eleven|twelve|thirteen|fourteen|fifteen|sixteen|seventeen|eighteen|nineteen"
TENS = "twenty|thirty|forty|fifty|sixty|seventy|eighty|ninety"
VALUES = {word: value for value, word in enumerate(SMALL.split("|"))}
VALUES |= {word: 10 * value for value, word in enumerate(TENS.split("|"), 2)}
SCALES = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
MEASURES = (
    "$ dollar usd, € euro eur, £ pound gbp lb, ¥ yen yuan jpy cny, ₹ rupee inr, % percent, cent, "
    "km kilometer kilometre, mile, m meter metre, "
    "cm, mm, ft foot feet, kg kilogram, g gram, second sec, minute min, hour hr, day, week, month, year"
)
_SYNONYMS = [names.split() for names in MEASURES.split(",")]
UNITS = {name + ending: names[0] for names in _SYNONYMS for name in names for ending in ("", "s")}

MONTHS = "january february march april may june july august september october november december"
_MONTH = "|".join(f"{name}|{name[:3]}" for name in MONTHS.split()) + "|sept"
DATES = (
    r"(?P<y>\d{4})[-/.年](?P<m>\d\d?)[-/.月](?P<d>\d\d?)日?(?:[ T]00:00(?::00)?)?",
    r"(?P<d>\d\d?)\.(?P<m>\d\d?)\.(?P<y>\d{4})",
    r"(?P<d>1[3-9]|[23]\d)[-/](?P<m>\d\d?)[-/](?P<y>\d{4})",
    r"(?P<m>\d\d?)[-/](?P<d>1[3-9]|[23]\d)[-/](?P<y>\d{4})",
    rf"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?[- ](?:of )?(?P<m>{_MONTH})[.,]?[- ](?P<y>\d{{4}})",
    rf"(?P<m>{_MONTH})\.? (?:the )?(?P<d>\d\d?)(?:st|nd|rd|th)?,? (?P<y>\d{{4}})",
)
UNCLEAR_DATE = r"\b0?(\d\d?)/0?(\d\d?)/(\d{4})\b"  # what DATES leaves: 3/4/2024 is in March or in April
DECIMAL_COMMA = r"[-$€£¥₹ ]*(\d{1,3}(\.\d{3})+|\d+),(\d\d?|\d{4,})\D*"
ASKS_FOR_AN_ORDER = (
    r"(?i)\b(order(ed)?|sort\w*|rank\w*|sequence|alphabetic\w*|chronologic\w*|(a|de)scending|(in|de)creasing"
    r"|respectively|first|last|next|top|then|and|steps|route|path|coordinates|format|from\b.{1,60}\bto)\b"
)

_BELOW_100 = rf"(?:(?:{TENS})(?:[- ](?:{ONES})\b)?|{SMALL})\b"
_BELOW_1000 = rf"{_BELOW_100}(?: hundred(?: (?:and )?{_BELOW_100})?)?"
_SPELLED = rf"\b{_BELOW_1000}(?: (?:thousand|[mb]illion)(?: (?:and )?{_BELOW_1000})?){{0,3}}"
_DIGITS = r"-?(?:[1-9]\d{0,2}(?:,\d{3}){1,12}|0|[1-9]\d{0,39}|(?=\.\d))(?:\.\d{1,40})?(?:e[+-]?\d{1,2})?"
_LETTER = r"[\w\u0900-\u0963\u0966-\u109f\u1780-\u17d3]"  # \w leaves out the vowel signs of Hindi or Thai
TOKEN = re.compile(
    rf"(?P<number>(?<![\w.]){_DIGITS})(?:st|nd|rd|th)?(?:(?![\w+]|[-/:.]\d)|(?=(?:km|kg|cm|mm)\b))"
    rf"|(?P<spelled>(?!(?<=the )one\b|(?<=no )one\b|one of\b){_SPELLED})"
    r"|(?P<code>(?=[\w.-]{0,40}[\d@])\w+(?:(?:[-.@]|(?<=\d)[/:](?=\d))\w+)*\+?)"
    rf"|(?P<word>{_LETTER}+(?:[+#]{{1,2}}(?!\w)|-(?![\w-]))?|[$€£¥₹%+=<>^])",
    re.IGNORECASE,
)
REWRITES = {
    r"[\u0300-\u036f\u200b-\u200d\ufeff]|(?<=\w)['’][sS]\b": "",  # accents, invisible marks, possessives
    r"[\u2010-\u2013\u2212]": "-",
    r"(?i)n['’]t\b|\b(?:any|every)(?:one|body|thing) but\b": " not",
    r"&": " and ",
    r"(?i)(?:-|\bminus |\bnegative )([$€£¥₹]?)(?=\d)": r"\1-",
    r"(?m)^ {0,8}\d{1,3}[.)] (?=\S)|[*`_]|</?\w{1,20}>": " ",  # list numbers and markup
    r"(?im)^[ #]{0,9}(final )?answer {0,9}$": r"\1answer:",
    r"\\boxed\{": " final answer: ",
}


@dataclass
class Token:
    text: str  # in lower case, or a number's exact value
    kind: str = "edge"  # word, number, or code: an identifier such as 007 or pers-12, compared as typed
    gap: str = "."  # the punctuation before it
    capital: bool = False
    sentence: int = -1
    bracketed: bool = False
    unit: str = ""


EDGE = Token("")  # what lies before the first token and after the last


def matches(answer: str, key: str, question: str = "") -> bool:
    """Whether the answer commits to the key."""
    return judge_answer(answer, key, question)[0]


def judge_answer(answer: str, key: str, question: str = "") -> tuple[bool, str]:
    """Whether the answer commits to the key, and why."""
    if answer.casefold().split() == key.casefold().split():
        return True, "The answer is the key."
    final = re.split(END_OF_THOUGHT, answer)[-1]
    if re.match(THOUGHT, final):
        return False, "The reasoning never reaches an answer."
    if len(final) > 2 * MOST_READ:
        final = f"{final[:MOST_READ].rpartition(' ')[0]} ... {final[-MOST_READ:].partition(' ')[2]}"
    as_typed = bool(re.search(r"(?i)\b(what|which) (\w+ ){0,3}version\b", question))  # 3.10 is not 3.1
    if re.search(r"\d{4}-\d\d-\d\d|\d/\d{4}", _iso_dates(key)):
        final, key, question = _iso_dates(final), _iso_dates(key), _iso_dates(question)
    wanted = _tokens(key, as_typed)
    if len(wanted) > 1 and wanted[0].text == "the":
        del wanted[0]
    if not wanted:
        return False, "The answer does not give the key."
    said = _tokens(final, as_typed)
    if len(said) == len(wanted) == 1 and {said[0].text, wanted[0].text} in SAME_TRUTHS:
        return True, "The answer gives the key."
    items = _items(wanted)
    if re.fullmatch(DECIMAL_COMMA, key):
        items = []
        if matches(answer, key.replace(".", "").replace(",", "."), question):
            return True, "The answer gives the key, read with a decimal comma."
    is_set = _is_set(wanted, question)
    listed = _as_listed(said, items, any_order=is_set)
    asked = [token.text for token in _tokens(question)]
    correct, reason = _Reading(said, listed or wanted, asked, is_list=bool(listed)).verdict()
    if not correct and re.search(UNCLEAR_DATE, key):
        reason += " The key's day and month could be either way round: write it as YYYY-MM-DD."
    elif not correct and not is_set and _as_listed(said, items, any_order=True):
        reason += " It has the key's items, but the question may ask for their order."
    return correct, reason


def _iso_dates(text: str) -> str:
    def iso(date: re.Match[str]) -> str:
        names = [name[:3] for name in MONTHS.split()]
        month = int(date["m"]) if date["m"].isdigit() else names.index(date["m"][:3].casefold()) + 1
        return f"{date['y']}-{month:02}-{int(date['d']):02}"

    for pattern in DATES:
        text = re.sub(rf"(?ai)(?<![\w./-]){pattern}(?!\w)", iso, text)
    return re.sub(UNCLEAR_DATE, r"\1/\2/\3", text)


def _is_set(key: list[Token], question: str) -> bool:
    """Whether the order of the key's items means nothing. "What is the point?" may ask for 3, 4."""
    if any(token.kind == "number" for token in key):
        asking = r"(?i)\b(which|list|all)\b"
    else:
        asking = r"(?i)^$|\b(which|what|who|list|name|all)\b"
    return bool(re.search(asking, question)) and not re.search(ASKS_FOR_AN_ORDER, question)


def _items(key: list[Token]) -> list[list[Token]]:
    """The items of a key that is a list. Any other key has none."""
    items: list[list[Token]] = [[]]
    for token in key:
        if token.text == "and" or re.search(r"[,;|、\n]", token.gap):
            items.append([])
        if token.text != "and":
            items[-1].append(token)
    items = [item for item in items if item]
    return items if 1 < len(items) <= MOST_ITEMS else []


def _as_listed(answer: list[Token], items: list[list[Token]], any_order: bool) -> list[Token]:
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


def _tokens(text: str, as_typed: bool = False) -> list[Token]:
    text = unicodedata.normalize("NFKD", re.sub(r"(?<=\d)[\xa0\u2009\u202f](?=\d{3}\b)", ",", text))
    for pattern, replacement in REWRITES.items():
        text = re.sub(pattern, replacement, text)
    text = unicodedata.normalize("NFC", text)  # the marks that are left tell words apart, as in バス and パス
    tokens: list[Token] = []
    end, sentence, bracketed = 0, 0, False
    for found in TOKEN.finditer(text):
        gap, end = text[end : found.start()].replace(" ", ""), found.end()
        if gap and gap[0] != ":" and re.search(r"[.!?\n]", gap):
            sentence += 1
        if "(" in gap or ")" in gap:
            bracketed = gap.rfind("(") > gap.rfind(")")
        word, kind = found[0].casefold(), found.lastgroup or ""
        if kind == "number":
            word, kind = (word, "code") if as_typed else (str(Fraction(found[kind].replace(",", ""))), kind)
        elif kind == "spelled":
            word, kind = str(_spelled_value(word)), "number"
        _append(tokens, Token(word, kind, gap, found[0][0].isupper(), sentence, bracketed))
    return tokens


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
    """Add a token, folding "$", "million" and "km" into the number that they belong to."""
    last = tokens[-1] if tokens and not token.gap else EDGE
    if last.kind == "number" and token.text in SCALES and len(last.text) < 20:
        last.text = str(Fraction(last.text) * SCALES[token.text])
    elif last.kind == "number" and token.text in UNITS and not last.unit:
        last.unit = UNITS[token.text]
    elif token.kind == "number" and last.text in ("$", "€", "£", "¥", "₹"):
        last.kind, last.unit, last.text = "number", last.text, token.text
    else:
        tokens.append(token)


def _shape(code: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", code))


class _Reading:
    """One answer, read against one key. A mention is a span of the answer's tokens."""

    def __init__(self, answer: list[Token], key: list[Token], question: list[str], is_list: bool) -> None:
        self.tokens = answer
        self.asked = set(question)
        self.asked_pairs = {(question[i - 1], question[i]) for i in range(1, len(question))}
        self.counted = {noun for word, noun in self.asked_pairs if word == "many"}
        if len(key) == 2 and key[0].kind == "number" and key[1].text.isalpha() and not key[1].capital:
            self.counted.add(key.pop().text)  # "4 vehicles" may be given as "4"
        self.key = key
        self.is_list = is_list
        self.numeric = len(key) == 1 and key[0].kind == "number"
        # The question's own words are no rivals, unless it offers the key among them.
        self.given = set() if all(token.text in self.asked for token in key) else self.asked
        self.sentences: dict[int, list[str]] = {}
        for token in answer:
            self.sentences.setdefault(token.sentence, []).append(token.text)
        self.weights = {number: self._weight(words) for number, words in self.sentences.items()}

    def verdict(self) -> tuple[bool, str]:
        own = [(i, i + len(self.key)) for i in range(len(self.tokens)) if self._is_key(i)]
        standing = [span for span in own if not self._denied(*span)]
        if not standing:
            return False, f"The answer does not {'claim' if own else 'give'} the key."
        inside = {i for span in own for i in range(*span)}
        rivals = [span for span in self._rivals() if not (inside >= {*range(*span)} or self._denied(*span))]
        best = max(self._rank(*span) for span in standing)
        top = [span for span in standing if self._rank(*span) == best]
        rival_starts = {start for start, _ in rivals}
        if any(self._listed(*span, inside, rival_starts) for span in top):
            return False, "The answer gives the key as one of several."
        doubtful = {number for number, words in self.sentences.items() if DOUBTS.intersection(words)}
        for start, end in rivals:
            afterthought = start > top[-1][0] and self.tokens[start].sentence in doubtful
            if afterthought or self._rank(start, end) >= best:
                return False, "The answer mentions the key, but another candidate at least as firmly."
        if self._ends_elsewhere(best[0], inside):
            return False, "The answer mentions the key, but does not settle on it."
        return True, "The answer gives the key."

    def _at(self, index: int) -> Token:
        return self.tokens[index] if 0 <= index < len(self.tokens) else EDGE

    def _is_key(self, start: int) -> bool:
        for index, wanted in enumerate(self.key, start):
            token = self._at(index)
            if token.text != wanted.text or (token.unit and wanted.unit and token.unit != wanted.unit):
                return False
        after = self._at(start + 1)
        if len(self.key) == 1 and (token.text in GLUE or token.text == "none"):  # not "no idea" or "a guess"
            return bool(after.gap) or after.text in CHOICES or after.text == "is"
        return True

    def _is_new_word(self, index: int) -> bool:
        token = self._at(index)
        return token.kind == "word" and token.text not in GLUE and token.text not in self.given

    def _is_name(self, index: int) -> bool:
        return self._at(index).capital and self._is_new_word(index)

    def _in_one_name(self, index: int) -> bool:
        """Whether this token and the one before it are parts of one name."""
        return self._at(index).gap in ("", "-") and self._is_name(index) and self._is_name(index - 1)

    def _rivals(self) -> Iterator[tuple[int, int]]:
        """Whatever is of the key's kind: yes or no, numbers, codes of its shape, names of its length."""
        first, long_name = self.key[0], sum(token.capital for token in self.key) > 1
        start = 0
        for end, token in enumerate(self.tokens, 1):
            before, after = self._at(start - 1), self._at(end)
            if first.text in TRUTHS:
                rival = token.text in TRUTHS and bool(after.gap)
            elif first.kind != "word":
                alike = (
                    _shape(token.text) == _shape(first.text)
                    if first.kind == "code"
                    else token.kind == "number"
                )
                quoted = {(before.text, token.text), (token.text, after.text)} & self.asked_pairs
                rival = alike and not quoted
            elif self._in_one_name(end):
                continue
            else:
                # Any word has a capital at the start of a sentence.
                opening = before.sentence != token.sentence and not (after.gap or after.text in VERBS)
                alike = long_name if end - start > 1 else not (long_name or opening)
                rival = alike and self._is_name(start) and not after.gap.startswith(":")
            if rival:
                yield start, end
            start = end

    def _denied(self, start: int, end: int) -> bool:
        """Whether the mention is negated, a bound, part of a longer name, or the question's own words."""
        token, before, after = self.tokens[start], self._at(start - 1), self._at(end)
        if self._in_one_name(start) or self._in_one_name(end):
            return True
        quoted = (token.text, after.text) in self.asked_pairs and after.text not in self.counted
        if self.numeric and (quoted or (before.text in BOUNDS and not token.gap)):
            return True
        for index in range(start - 1, start - 7, -1):
            if re.search(r"[.,;:!?()\n—]", self._at(index + 1).gap) or self._at(index).text in ("but", "so"):
                break
            if self._at(index).text in DENIALS:
                return True
        then = self._at(end + 1).text
        opposite = any(
            then in said - self.asked and self.asked & asked for said, asked in [(MORE, LESS), (LESS, MORE)]
        )
        if opposite and after.text in VERBS:
            return True  # "has fewer", when the question is who has more
        following = f"{after.gap}{after.text} {then}"
        return bool(
            re.match(r"(is|was|does|did|ca|could) (not|wrong|incorrect)\b|cannot|\?not?\b", following)
        )

    def _listed(self, start: int, end: int, inside: set[int], rival_starts: set[int]) -> bool:
        """Whether the mention is one of alternatives, an end of a range, or an item in a list."""
        end += self.numeric and self._at(end).text in self.counted
        mention, after = self.tokens[start], self._at(end)
        if {self._at(start - 1).text, after.text} & CHOICES or "/" in mention.gap + after.gap:
            return True
        for near, step in ((start - 1, -1), (end, 1)):
            if self._at(near).text in ("and", "to") and self._at(near).sentence == mention.sentence:
                near += step
            gap = self._at(near + (step < 0)).gap
            if self.key[0].kind != "word":
                item = near in rival_starts and not (self._is_aside(near) or re.search(r"[.:=()]", gap))
            elif step < 0 and self._at(near).sentence != mention.sentence and not after.gap:
                item = False  # the mention opens a sentence of its own
            else:
                model = self.tokens[end - 1] if step > 0 and self.is_list else mention
                item = not re.search(r":|\n\n", gap) and self._is_item(near, step, model, inside)
            if item:
                return True
        return False

    def _is_item(self, near: int, step: int, mention: Token, inside: set[int]) -> bool:
        """Whether the words beside a mention are written like it and stand alone, as list items do."""
        far = near
        while self._is_new_word(far) and far not in inside:
            far += step
            if self._at(far + (step < 0)).gap:
                break
        start, end = (near, far) if step > 0 else (far + 1, near + 1)
        if {token.capital for token in self.tokens[start:end]} != {mention.capital} or self._denied(
            start, end
        ):
            return False
        return step < 0 or self._at(end).gap[:1] not in ("", ":") or self._at(end).text == "and"

    def _is_aside(self, index: int) -> bool:
        """Whether a number counts something that was not asked about."""
        noun = self._at(index + 1)
        known = noun.text in GLUE or noun.text in self.counted
        return self.numeric and noun.kind == "word" and not (noun.gap or known)

    def _weight(self, words: list[str]) -> int:
        """How much a sentence sounds like the conclusion."""
        if words[0] in ("actually", "correction") or ("answer" in words and "final" in words):
            return 4
        if "answer" in words:
            return 3
        if words[0] in CONCLUSIONS:
            return 2
        return int(any(word in self.asked and re.fullmatch(COMPARING, word) for word in words))

    def _rank(self, start: int, end: int) -> tuple[int, int]:
        """How firmly the answer commits to a mention: by its sentence, then by its place in that."""
        token = self.tokens[start]
        alone = len(self.sentences[token.sentence]) == end - start
        weight = max(self.weights[token.sentence], 2 * alone)
        if token.bracketed:
            return weight, 0
        if self.numeric and (
            self._at(end).text in self.counted or (token.unit and token.unit == self.key[0].unit)
        ):
            return weight, 3
        aside = self._is_aside(start) or self._at(start - 1).text in PREPOSITIONS
        return weight, 1 if aside else 2

    def _ends_elsewhere(self, weight: int, inside: set[int]) -> bool:
        """Whether the answer gives up, or has a firmer sentence with a denial or an answer of its own."""
        claimed = {self.tokens[i].sentence for i in inside}
        key_words = {token.text for token in self.key}
        for number, words in self.sentences.items():
            if weight < 3 and re.search(GIVING_UP, " ".join(word for word in words if word not in key_words)):
                return True
            firmer = number not in claimed and self.weights[number] > max(weight, 1)
            if firmer and ({"not", "no"} & {*words} or (self.weights[number] > 2 and len(words) <= 5)):
                return True
        return False
