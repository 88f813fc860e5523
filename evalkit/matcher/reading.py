"""How firmly an answer commits to the key.

An answer may mention the key and its rivals (other numbers, other names) many times. Each mention is
ranked by how firmly the answer commits to it, and the answer is right when only the key ranks highest.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from fractions import Fraction

from .tokens import EDGE, UNITS, Token


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


DENIALS = _set("not no never neither nor cannot without except unlike than instead rather whether if")
DENIALS |= _set("unlikely doubt hardly nicht kein keine pas non nao niet nie inte ikke не нет ليس ليست")
BOUNDS = _set("least most over under above below < >")
NEARBY = _set("near outside north south east west son daughter father mother wife husband pupil friend")
POINTERS = _set("before after step line page row attempt")  # a number after these is a place, not the amount
CHOICES = _set("or vs versus either oder ou oppure или أو")
DOUBTS = _set("maybe possibly perhaps might could alternatively")
PREPOSITIONS = _set("in of on at from across with by for among compared")
CONCLUSIONS = _set("therefore thus hence so consequently overall")
VERBS = _set("is are was were has have had does do did be will would can should owns wins won beat defeated")
PRONOUNS = _set("i it he she they we you this that there")
GLUE = (DENIALS | CHOICES | DOUBTS | PREPOSITIONS | CONCLUSIONS | VERBS | PRONOUNS) | _set(
    "a an the and but to as his her their its my here who which yes answer final result name named called "
    "total about approximately exactly probably only just actually however both while whereas because "
    "since based according after mr mrs ms dr id per each option choice inc ltd llc corp gmbh"
)
MORE, LESS = _set("more most higher highest"), _set("fewer fewest less least lower lowest")
SAME_TRUTH = {"yes": "true", "true": "yes", "no": "false", "false": "no"}
PERCENT = _set("% percent percentage pct prozent pourcentage porcentaje")
RATES = _set("rate share margin discount growth increase decrease accuracy proportion yield humidity")
PERIODS = _set("second minute hour day week month year")
OPERATOR = re.compile(r"[+×÷^√_]")
COMPARING = r"more|most|less|least|fewer|first|last|(high|low|old|young|larg|bigg|earli|lat)e(r|st)"
GIVING_UP = (
    r"not (able )?(to |be )?(determine|find|found|locate|identif|tell|know)|\b(unable|unknown|tied?)\b"
)
TAKING_BACK = (
    r"(is|was|does|did|ca|could) (not|wrong|incorrect)\b|cannot"
    r"|(\w+ )?(nicht|नहीं|degil)|[\u30a1-\u9fff]+ is not"
    r"|\W?(but )?(that|this|which) (is|was) (wrong|incorrect|a mistake)"
)


def _shape(code: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", code))


class Reading:
    """One answer, read against one key. A mention is a span of the answer's tokens."""

    def __init__(self, answer: list[Token], key: list[Token], question: list[Token], is_list: bool) -> None:
        self.tokens = answer
        words = [token.text for token in question]
        self.asked = set(words)
        self.asked_pairs = {(words[i - 1], words[i]) for i in range(1, len(words))}
        self.counted = {noun for word, noun in self.asked_pairs if word == "many"}
        self.noun = ""
        if len(key) == 2 and key[0].kind == "number" and key[1].text.isalpha() and not key[1].capital:
            self.noun = key.pop().text  # "4 vehicles" may be given as "4"
            self.counted.add(self.noun)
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
        rivals = [span for span in rivals if not self._is_said_to_be_key(span[1], inside)]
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
            if token.text != wanted.text or not self._unit_fits(token, wanted):
                return False
            if index > start and set(token.gap) & set("/\\+×÷^") - set(wanted.gap):
                return False
        after = self._at(start + 1)
        if len(self.key) == 1 and (token.text in GLUE or token.text == "none"):  # not "no idea" or "a guess"
            goes_on = after.text in PRONOUNS and token.text in SAME_TRUTH
            return bool(after.gap) or goes_on or after.text in CHOICES or after.text in ("is", "because")
        if self._counts_another_thing(start) and after.text not in self.asked:
            if self.key[0].unit and not token.unit:  # a unit that is not known is not the key's
                return after.text == "degrees"
            if self.noun and self.noun not in self.asked:
                return after.text.rstrip("s") == self.noun.rstrip("s")
        return True

    def _unit_fits(self, token: Token, wanted: Token) -> bool:
        """A unit may be left out. One that the key lacks must suit the question."""
        if not token.unit or wanted.unit:
            return token.unit in ("", wanted.unit)
        if token.unit in ("%", "‰"):
            is_rate = self.asked & RATES and abs(Fraction(token.text)) > 1  # a rate of 0.5 may be 50%
            return token.unit == "%" and bool(self.asked & PERCENT or is_rate)
        # "In days" names a unit, and "in year 2020" does not.
        words = self.counted | {word for before, word in self.asked_pairs if before == "in"} - PERIODS
        named = {UNITS[word] for word in words if word in UNITS}
        return token.unit in named if named else not self.noun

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
            if first.text in SAME_TRUTH:
                rival = token.text in SAME_TRUTH and token.text != SAME_TRUTH[first.text] and bool(after.gap)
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
                rival = rival or self._is_correction(start)
            if rival:
                yield start, end
            start = end

    def _is_said_to_be_key(self, end: int, inside: set[int]) -> bool:
        """Whether a name is only the subject of "X is KEY." Japanese ends that with a second "is"."""
        verb = end + self._at(end - 1).possessive
        last = verb + len(self.key)
        if self._at(verb).text != "is" or not inside >= {verb + 1, last}:
            return False
        return bool(self._at(last + 1).gap or (self._at(last + 1).text == "is" and self._at(last + 2).gap))

    def _is_correction(self, index: int) -> bool:
        """Whether the word ends a clause such as "but the category is shipping", in the question's words."""
        but, the, subject, verb = (self._at(at).text for at in range(index - 4, index))
        is_last = self._is_new_word(index) and bool(self._at(index + 1).gap)
        return is_last and (but, the, verb) == ("but", "the", "is") and subject in self.asked

    def _denied(self, start: int, end: int) -> bool:
        """Whether the mention claims nothing."""
        token, after = self.tokens[start], self._at(end)
        quoted = (token.text, after.text) in self.asked_pairs and after.text not in self.counted
        if (self.numeric and quoted) or (self.tokens[end - 1].questioned and not self.key[-1].questioned):
            return True
        return self._is_part(start, end) or self._is_bound(start) or self._is_negated(start, end)

    def _is_part(self, start: int, end: int) -> bool:
        """Whether the mention is part of a longer name, amount or formula, or only says whose a thing is."""
        token, last, after = self.tokens[start], self.tokens[end - 1], self._at(end)
        if self._in_one_name(start) or self._in_one_name(end):
            return True
        signed = token.gap.endswith("+") and self._at(start - 1).kind != "number" and self.numeric
        if OPERATOR.search(after.gap[:1] + ("" if signed else token.gap[-1:])):
            return True
        if last.unit and after.unit and not after.gap:  # 6 feet 2 inches
            return True
        owns = last.possessive and not self.key[-1].possessive and not after.gap and self._is_new_word(end)
        return owns and not {self._at(end + 1).text, self._at(end + 2).text} & VERBS

    def _is_bound(self, start: int) -> bool:
        """Whether the word before points away from the mention: "over 5", "step 5", "north of York"."""
        if self.tokens[start].gap:
            return False
        before = self._at(start - 1).text
        if self.key[0].text in SAME_TRUTH:
            return before in DOUBTS
        if self.key[0].kind != "word":
            return before in BOUNDS | (POINTERS - self.asked)
        if before in ("of", "the"):
            return self._at(start - 2).text in NEARBY - self.asked
        return before in {"near", "outside"} - self.asked

    def _is_negated(self, start: int, end: int) -> bool:
        for index in range(start - 1, start - 7, -1):
            if re.search(r"[.,;:!?()\n—]", self._at(index + 1).gap) or self._at(index).text in ("but", "so"):
                break
            if self._at(index).text in DENIALS:
                return True
        following = [self._at(index).text for index in range(end, end + 5)]
        for said, asked in [(MORE, LESS), (LESS, MORE)]:
            if following[0] in VERBS and following[1] in said - self.asked and self.asked & asked:
                return True  # "has fewer", when the question is who has more
        return bool(re.match(TAKING_BACK, self._at(end).gap + " ".join(following)))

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
                item = near in rival_starts and not (
                    self._counts_another_thing(near) or re.search(r"[.:=()]|\n\n", gap)
                )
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
        if step < 0:  # the word after "it" is a verb
            return end - start > 1 or self._at(start - 1).text not in PRONOUNS - {"this", "that"}
        return self._at(end).gap[:1] not in ("", ":") or self._at(end).text == "and"

    def _counts_another_thing(self, index: int) -> bool:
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
        if token.aside:
            return weight, 0
        if self.numeric and (
            self._at(end).text in self.counted or (token.unit and token.unit == self.key[0].unit)
        ):
            return weight, 3
        in_passing = self._counts_another_thing(start) or self._at(start - 1).text in PREPOSITIONS
        return weight, 1 if in_passing else 2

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
