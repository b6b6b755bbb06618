"""Finds where a sentence or a clause ends, in plain text that may still be growing.

Sentence libraries judge a finished text, and may change their mind as it grows.
"""

import itertools
import re
from dataclasses import dataclass

from legato.text.abbreviations import abbreviations_of
from legato.text.english.dates import CALENDAR_WORDS
from legato.text.english.places import continues_address, ends_in_street
from legato.text.language import is_english
from legato.text.length import CJK, fitting, weight
from legato.text.lookahead import Match, Pattern, Undecided
from legato.text.plain import BREAK, LINE, NO, PARAGRAPH, SAID, SPAN_END, SPEAKER, SPEECH, STAR, TAG, YES
from legato.text.roman import roman_value
from legato.text.segment import Ending
from legato.text.vocabulary import CONJUNCTIONS, STOPS, any_of, word_set

_MIN_CLAUSE_WORDS = 3
_CLOSERS = rf"""["'”’»)\]}}」』）】》{SPAN_END}]*"""
_OTHER_STOPS = re.sub("[.!?…]", "", STOPS)
_STRUCTURE = re.compile(f"[{LINE}{PARAGRAPH}{BREAK}{SPEAKER}]")
_MARK = re.compile(
    rf"(?P<stop>[.!?…]+|[{_OTHER_STOPS}]+){_CLOSERS}|(?P<pause>[,;:،，；：、]|—+|(?<= )(?:–|--)){_CLOSERS}"
    rf"|{_STRUCTURE.pattern}"
)
_NEEDS_NO_SPACE = re.sub("[․﹒．]", "", _OTHER_STOPS) + "，；：、—"  # those dots may stand inside a number
_MAY_FOLLOW_A_STOP = re.compile(rf"[\s{CJK}{TAG}{BREAK}{SPEAKER}{YES}{NO}{STAR}]")
_SPEECH = re.compile(SPEECH)
_WORD = re.compile(rf"[{CJK}]{{1,2}}|(?:[^\W_]|{SAID})[^\s{CJK}]*")
_LAST_WORD = re.compile(r"(?:[^\W\d_]+\.-?)*(?:\w'(?=s\Z)|[°º/&-](?=[A-Z]\Z))?[^\W_]+°?\Z")
_INITIALS = re.compile(r"(?:[^\W\d_]{1,2}\.-?)+[^\W\d_]{1,2}")
_LIST_NUMBER = re.compile(r"[\s#>*_]*\d{1,3}")
_NEXT_CHAR = Pattern(rf"[^\w{LINE}{PARAGRAPH}{BREAK}{SPEAKER}{SAID}]{{0,32}}+(\w)")
_NEXT_WORD = Pattern(rf"[^\w{LINE}{PARAGRAPH}{BREAK}{SPEAKER}{SAID}]{{0,32}}+(\w{{1,32}}+)(\.)?")
_SPACED_DOTS = Pattern(r"(?: \.){2,8}+(?!\d)")
_CURRENCY_ALONE = Pattern(r" \p{Sc}(?! ?\d)")
_SPACED_QUOTE = Pattern(" »")
_NO_MORE_SPEECH = Pattern(rf"[^\w{SAID}{BREAK}]{{0,64}}+(?![\s\S])")

_DOTTED_ORDINALS = word_set("cs da de et fi hr hu is lb lv nb nn no pl sk sl sr tr")
_BEFORE_ORDINALS = re.compile(
    r"(?i)\b(?:der|die|das|de[mn]|des|im|vom|zu[mr]|beim|(?:[msd]ein|ihr|unser|jed)e[mnrs]?) \d+\Z"
)
_MOSTLY_LAST = word_set("a.m p.m etc ft oz lb lbs tsp tbsp hr hrs mins") | {
    word for word in CALENDAR_WORDS if len(word) < 6 and word not in ("March", "April", "May", "June", "July")
}
_SAYS_NO = re.compile(r"\b(?:said|says?|is|was|or|oh|answered) no\Z")
_MAY_BE_SHORTENED = re.compile(r"(?i)[a-z\d]{2,3}|[b-df-hj-np-tv-xz]+")
_CONTINUES_A_TIME = word_set("Eastern Central Mountain Pacific Mr Mrs Ms Dr") | CALENDAR_WORDS
# From best to worst. Spaces beside digits come late, as they may lie inside a date or a phone number.
_PLACES_TO_CUT = (
    re.compile(r"(?<!\d)[,;:]\s|[，；：、—]"),
    re.compile(rf"\s(?={any_of(CONJUNCTIONS)}\s)"),
    re.compile(r"(?<![\d).])\s(?![\d(])"),
    re.compile(r"\s"),
    re.compile(f"[{CJK}]"),
)


@dataclass(frozen=True)
class Boundary:
    """The end of a sentence or a clause."""

    end: int
    ending: Ending
    forced: bool = False
    """The text has no mark here: it outgrew the limit."""
    last: bool = False
    """The passage ends here."""


class Boundaries:
    """Finds the next `Boundary` in a text, by one language's rules."""

    def __init__(self, language: str, limit: int, *, holds_tags: bool) -> None:
        """`holds_tags` keeps the tags that close a passage with the words before them."""
        self._language = language
        self._abbreviations = abbreviations_of(language)
        self._limit = limit
        self._holds_tags = holds_tags

    def find(self, text: str, start: int, *, clauses: bool, final: bool) -> Boundary | None:
        """Where the stretch that begins at `start` ends, or None if more text is needed to tell.

        What precedes `start` is context. `final` says that no text follows.
        """
        reach = start + fitting(text[start : start + self._limit], self._limit)
        speech = _SPEECH.search(text, start, reach)
        spoken_from = speech.start() if speech else reach  # punctuation before that ends nothing
        marks = _STRUCTURE.finditer(text, start, spoken_from), _MARK.finditer(text, spoken_from, reach + 1)
        try:
            for mark in itertools.chain(*marks):
                if mark.end() > reach:
                    break
                if boundary := self._judge(_Mark(text, start, mark, final), clauses):
                    return self._with_closing_tags(boundary, text, final)
        except Undecided:
            return None
        if reach == len(text):
            return Boundary(reach, Ending.CUT, last=True) if final else None
        return Boundary(start + _best_cut(text[start:reach]), Ending.CUT, forced=True)

    def _with_closing_tags(self, boundary: Boundary, text: str, final: bool) -> Boundary:
        if self._holds_tags and not boundary.last and text[boundary.end - 1] != BREAK:
            rest = _NO_MORE_SPEECH.match(text, boundary.end, final)
            if rest and re.search(f"[{TAG}{SPAN_END}]", rest[0]):
                return Boundary(rest.end(), boundary.ending, last=True)
        return boundary

    def _judge(self, mark: "_Mark", clauses: bool) -> Boundary | None:
        if not mark.match.lastgroup:
            return mark.structural_boundary()
        stop, pause = mark.match["stop"], mark.match["pause"]
        if pause and not clauses:
            return None
        if mark.end == len(mark.text):
            if not mark.final:
                raise Undecided
            return Boundary(mark.end, Ending.SENTENCE if stop else Ending.CUT, last=True)
        if (stop or pause)[-1] not in _NEEDS_NO_SPACE and not _MAY_FOLLOW_A_STOP.match(mark.text, mark.end):
            return None
        if pause:
            return Boundary(mark.end, Ending.CUT) if mark.ends_clause() else None
        if stop == "." and mark.before[-1] == " " and (dots := mark.ahead(_SPACED_DOTS)):
            stop, mark.end = "." * (1 + dots[0].count(".")), dots.end()
        elif stop == "." and mark.before.endswith(" . "):
            return None
        elif self._language == "fr" and (quote := mark.ahead(_SPACED_QUOTE)):
            mark.end = quote.end()
        return Boundary(mark.end, Ending.SENTENCE) if self._ends_sentence(mark, stop) else None

    def _ends_sentence(self, mark: "_Mark", stop: str) -> bool:
        if stop in ("...", "…") and mark.next_word() == "I":
            return False
        trails_off = stop != "." and stop[-1] in ".…"
        if (trails_off or mark.end > mark.match.end("stop")) and mark.next_char().islower():
            return False
        return stop != "." or self._full_stop_ends_sentence(mark)

    def _full_stop_ends_sentence(self, mark: "_Mark") -> bool:
        last = _LAST_WORD.search(mark.before[-24:])
        if not last:
            return True
        word, known = last[0], self._abbreviations
        forms = (
            {word} if word.isupper() and word.isalpha() and self._language != "de" else {word, word.lower()}
        )
        if word.isdigit() or (self._language in _DOTTED_ORDINALS and len(word) > 1 and roman_value(word)):
            return self._number_ends_sentence(mark, word)
        if forms & known.never_last:
            return False
        if _SAYS_NO.search(mark.before[-16:]):
            return True
        if forms & known.before_numbers and mark.next_char().isdigit():
            return False
        is_variable = len(word) == 1 and word.islower() and word != "v" and self._language == "en"
        if (forms & _MOSTLY_LAST or is_variable) and self._language != "de":
            following = mark.next_word()
            return not following or (following.istitle() and following not in _CONTINUES_A_TIME)
        if self._language in ("en", "") and ends_in_street(mark.context):
            following = mark.next_word()
            return not following or (following[0].isupper() and not continues_address(word, following))
        is_initial = len(word) == 1 and word.isalpha() and weight(word) == 1 and not mark.ends_in_pronoun()
        is_street = self._language == "de" and word.endswith("str")
        if is_initial or is_street or forms & known.maybe_last or _INITIALS.fullmatch(word):
            return mark.opener_follows(known.openers)
        # No list has every abbreviation, but no sentence begins in lower case.
        may_be_one = self._language not in ("en", "") and _MAY_BE_SHORTENED.fullmatch(word)
        return not (may_be_one and mark.next_char().islower())

    def _number_ends_sentence(self, mark: "_Mark", number: str) -> bool:
        if not self._language and is_english(mark.context, so_far=None) and not self._is_list_number(mark):
            return True
        if self._language in _DOTTED_ORDINALS or not self._language:
            if _BEFORE_ORDINALS.search(mark.before[-24:]):
                return False
            if len(number) <= 3 or number.isalpha():
                return mark.opener_follows(self._abbreviations.openers) and not self._is_list_number(mark)
        return not self._is_list_number(mark)

    @staticmethod
    def _is_list_number(mark: "_Mark") -> bool:
        """In verbatim text, where the marks of a list stay."""
        return bool(_LIST_NUMBER.fullmatch(mark.context.rpartition(LINE)[2].rpartition(PARAGRAPH)[2]))


class _Mark:
    """A punctuation mark or the end of a block, with the text around it."""

    def __init__(self, text: str, start: int, match: re.Match[str], final: bool) -> None:
        self.text, self.match, self.final = text, match, final
        self.end = match.end()
        self.before = text[start : match.start()]
        self.context = text[max(0, match.start() - 64) : match.start()]

    def ahead(self, pattern: Pattern) -> Match | None:
        return pattern.match(self.text, self.end, self.final)

    def next_char(self) -> str:
        """The first letter or digit after the mark."""
        return found[1] if (found := self.ahead(_NEXT_CHAR)) else ""

    def next_word(self) -> str:
        return found[1] if (found := self.ahead(_NEXT_WORD)) else ""

    def opener_follows(self, openers: frozenset[str]) -> bool:
        if self.ahead(_CURRENCY_ALONE):  # as in `3 Mio. €`
            return False
        word = self.ahead(_NEXT_WORD)
        return word is None or (word[1] in openers and not (len(word[1]) == 1 and word[2]))

    def ends_in_pronoun(self) -> bool:
        """`you and I.`, but not `Albert I. Jones`."""
        words = self.before.split()
        return words[-1] == "I" and not (
            len(words) > 2 and words[-2].istitle() and words[-2] not in ("War", "Part")
        )

    def structural_boundary(self) -> Boundary | None:
        char = self.match[0]
        if char == SPEAKER:
            return Boundary(self.match.start(), Ending.CUT) if self.before else None
        return Boundary(
            self.end, {LINE: Ending.SENTENCE, PARAGRAPH: Ending.PARAGRAPH, BREAK: Ending.CUT}[char]
        )

    def ends_clause(self) -> bool:
        if len(_WORD.findall(self.before)) < _MIN_CLAUSE_WORDS:
            return False
        last = self.before.split()[-1].rstrip(".")
        if last in CALENDAR_WORDS or re.search(
            r"(?i)\d(?:st|nd|rd|th)?\Z|\d ?[ap]\.?m\Z", self.before.rstrip(". ")[-8:]
        ):
            # A date or a range may go on.
            return not (self.next_char().isdigit() or self.next_word() in CALENDAR_WORDS)
        return True


def _best_cut(text: str) -> int:
    for pattern in _PLACES_TO_CUT:
        if ends := [cut.end() for cut in pattern.finditer(text, len(text) // 2)]:
            return ends[-1]
    # A word or a link fills the second half: leave it whole for the next segment.
    return text.rfind(" ") + 1 or len(text)
