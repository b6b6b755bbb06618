"""Finds where a segment ends, in text that may still be growing.

Sentence libraries judge a finished text and may change their mind as it grows. Here a verdict is given only
once no further text could alter it, which is what makes the cuts independent of how the text arrived.
"""

import enum
import re

from legato.text.length import CJK, best_cut, fitting, weight
from legato.text.normalizer import visible

LOOKAHEAD = 32
"""Characters after a mark that may bear on it."""
WRAPPED_LINE = 56
"""A line of prose this long may have been wrapped by an editor, in mid-sentence."""
MAX_LINK = 2048

_MIN_CLAUSE_WORDS = 3
_CLOSERS = r"""["'”’»)\]}*_`~」』）】》]*"""
_MARK = re.compile(
    rf"(?P<stop>[.!?…]+|[。！？।؟]+){_CLOSERS}|(?P<pause>[,;:،，；：、]|—+|(?<= )(?:–|--)){_CLOSERS}|\r\n?|\n"
)
_NEEDS_NO_SPACE = "。！？।؟，；：、—"
_STARTS_UNSPACED = re.compile(f"[\\s{CJK}\u2600-\u27bf\U0001f000-\U0001faff]")
_WORD = re.compile(rf"[{CJK}]{{1,2}}|[^\W_]\S*")
_LAST_WORD = re.compile(r"(?:[^\W\d_]\.)*[^\W_]+\Z")
_NEXT_WORD = re.compile(r"[\W_]*([^\W_]+)([\W_])?")
_LIST_NUMBER = re.compile(r"[\s#>*_]*\d{1,3}")
_BLOCK = re.compile(r"\s*(?:[-*+•]\s|\d{1,3}[.)]\s|[#>|]|```|~~~|---|\*\*)")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_NEVER_LAST = _words(
    "Mr Mrs Ms Mx Prof Rev Hon Capt Lt Sgt Col Gen Gov Sen Rep Mt Mme Mlle Sra e.g E.g i.e I.e vs cf viz"
)
_BEFORE_NUMBERS = _words(
    "no nos nr fig figs vol ch sec p pp art ext tel ca jan feb mar apr jun jul aug sep sept oct nov dec"
)
_ABBREVIATIONS = _words(
    "dr st jr sr etc inc ltd co corp ave blvd rd dept approx est al ph.d bzw usw ft oz lbs"
)
_SENTENCE_OPENERS = _words(
    "A After All Also An And Are As At But Can Did Do For He Her Here His How However I If In Is It Its Let "
    "My No Now On Our Please See She So Thank Thanks That The Their Then There These They This Those To We "
    "What When Where Which Who Why Will Would Yes You Your"
)


class Cuts(enum.IntEnum):
    NONE = 0
    SENTENCES = 1
    CLAUSES = 2


class _Undecided(Exception):
    """The verdict on a mark depends on text that has not come."""


def find_end(
    text: str, start: int, *, limit: int, cuts: Cuts, final: bool, dotted_ordinals: bool
) -> int | None:
    """Where the segment that begins at `start` ends, or None if more text is needed to tell.

    What precedes `start` is context. `final` says that no text follows.
    """
    reach = start + fitting(text[start : start + limit], limit)
    if cuts is not Cuts.NONE and (first_word := _WORD.search(text, start, reach)):
        for mark in _MARK.finditer(text, first_word.start(), reach + 1):
            if mark.end() > reach:
                break
            try:
                if _Mark(text, start, mark, final).ends_segment(cuts, dotted_ordinals):
                    return mark.end()
            except _Undecided:
                return None
    if reach == len(text):
        return reach if final else None
    end = start + best_cut(text[start:reach])
    if end < reach or "://" not in text[start:reach].rpartition(" ")[2]:
        return end
    # A link is mostly not read out, so it may run past the limit rather than be cut in two.
    if space := re.search(r"\s", text[reach : reach + MAX_LINK]):
        return reach + space.start()
    return min(len(text), reach + MAX_LINK) if final or len(text) >= reach + MAX_LINK else None


class _Mark:
    """A punctuation mark or a line break, with the text around it."""

    def __init__(self, text: str, start: int, mark: re.Match[str], final: bool) -> None:
        self._mark = mark
        self._before = text[start : mark.start()]
        self._line = re.split(r"[\r\n]", text[max(0, mark.start() - WRAPPED_LINE) : mark.start()])[-1]
        self._after = text[mark.end() : mark.end() + LOOKAHEAD]
        self._after_is_whole = final or len(self._after) == LOOKAHEAD

    def ends_segment(self, cuts: Cuts, dotted_ordinals: bool) -> bool:
        stop, pause = self._mark["stop"], self._mark["pause"]
        if pause and cuts is not Cuts.CLAUSES:
            return False
        if not self._after:
            self._need_more()
            return True
        if not (stop or pause):
            return self._ends_line()
        if (stop or pause)[-1] not in _NEEDS_NO_SPACE and not _STARTS_UNSPACED.match(self._after):
            return False
        return self._ends_sentence(stop, dotted_ordinals) if stop else self._ends_clause()

    def _ends_clause(self) -> bool:
        if len(_WORD.findall(self._before)) < _MIN_CLAUSE_WORDS:
            return False
        in_date_or_range = re.search(r"\d(?:st|nd|rd|th)? ?\Z", self._line) and self._next_char().isdigit()
        return not in_date_or_range

    def _ends_sentence(self, stop: str, dotted_ordinals: bool) -> bool:
        if stop != ".":
            trails_off_or_is_quoted = stop[-1] in ".…" or self._mark[0] != stop
            return not (trails_off_or_is_quoted and self._next_char().islower())
        if _LIST_NUMBER.fullmatch(visible(self._line)):
            return False
        last = _LAST_WORD.search(visible(self._line))
        word = last[0] if last else ""
        if word in _NEVER_LAST:
            return False
        if word.lower() in _BEFORE_NUMBERS:
            return not self._next_char().isdigit()
        is_initial = len(word) == 1 and word.isalpha() and word != "I" and weight(word) == 1
        is_ordinal = dotted_ordinals and word.isdigit() and len(word) <= 2
        if is_initial or is_ordinal or "." in word or word.lower() in _ABBREVIATIONS:
            return self._opener_follows()
        return True

    def _ends_line(self) -> bool:
        if len(self._line) < WRAPPED_LINE and _BLOCK.match(self._line):
            return True
        if re.match(r"[ \t]*[\r\n]", self._after) or _BLOCK.match(self._after):
            return True
        if not re.match(r"\s*(?:[^\W\d]|\S.{4})", self._after, re.DOTALL):
            self._need_more()
        return len(self._line) < WRAPPED_LINE and not self._after.lstrip()[:1].islower()

    def _next_char(self) -> str:
        """The first letter or digit after the mark."""
        if word := _NEXT_WORD.match(self._after):
            return word[1][0]
        self._need_more()
        return ""

    def _opener_follows(self) -> bool:
        word = _NEXT_WORD.match(self._after)
        if not word or not word[2]:
            self._need_more()
        return word is None or (word[1] in _SENTENCE_OPENERS and (len(word[1]) > 1 or word[2] != "."))

    def _need_more(self) -> None:
        if not self._after_is_whole:
            raise _Undecided
