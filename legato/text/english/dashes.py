"""A dash is a range, a minus, a hyphen or an aside. What stands on either side of it tells which."""

import re

from legato.text.english.context import is_arithmetic
from legato.text.english.numerals import cardinal
from legato.text.tokens import Kind, Stretch, Token
from legato.text.vocabulary import word_set

_COUNTS = {Kind.NUMBER, Kind.YEAR}
_AMOUNTS = {*_COUNTS, Kind.MEASURE, Kind.MONEY}
_ORDERED = {*_AMOUNTS, Kind.ORDINAL, Kind.TIME, Kind.DATE, Kind.WEEKDAY}
_TIMES = word_set("noon midnight dawn dusk sunrise sunset close late")
_BEFORE_HOURS = word_set("from open work works daily")
_UP_TO_NOW = word_set("present now today date")
_LABELS = word_set(
    "step option day week part chapter section phase level tier room item question plan lesson rule tip "
    "number figure table gate platform line route floor round stage version"
)
_MATCH = re.compile(
    r"(?i)\b(?:won|wins?|lost|beat|score[ds]?|leads?|led|drew|tied|vote[ds]?|ended|victory)\b"
)
_SEASON = re.compile(r"(?i)\b(?:record|season|standings|all-time|at home|on the road|conference play)\b")
_BEFORE_RECORDS = re.compile(
    r"(?i)(?:\b(?:are|is|were|was|went|finished|started|now|of|at)|'[sr]e?"
    r"|\b(?:improve|move|f[ae]ll|drop|slip)\w* to) \Z"
)
_EDGE = Token(Kind.SPACE, "")


def settle_dashes(stretch: Stretch) -> None:
    padded = [_EDGE, _EDGE, *stretch.tokens, _EDGE, _EDGE]
    for index, token in enumerate(stretch.tokens):
        if token.kind is Kind.DASH:
            _Dash(stretch, *padded[index : index + 5]).settle()


class _Dash:
    def __init__(
        self, stretch: Stretch, lead: Token, left: Token, dash: Token, right: Token, tail: Token
    ) -> None:
        self._stretch = stretch
        self._lead, self._left, self._dash, self._right, self._tail = lead, left, dash, right, tail
        self._tight_left = left is not _EDGE and left.end == dash.start
        self._tight_right = right is not _EDGE and right.start == dash.end

    def settle(self) -> None:
        dash, left, right = self._dash, self._left, self._right
        if self._is_record():
            dash.kind, dash.words = Kind.WORD, "and"
        elif self._is_minus():
            dash.kind, dash.words = Kind.OPERATOR, "minus"
        elif self._is_range():
            dash.kind, dash.words = Kind.WORD, "and" if self._lead.words.lower() == "between" else "to"
            if left.kind is Kind.YEAR and right.kind is Kind.MEASURE and left.value:
                left.words = cardinal(int(left.value))
        elif dash.words in ("-", "–") and self._tight_left and (self._tight_right or dash.words == "-"):
            dash.kind, dash.words = Kind.PUNCTUATION, "-"
        elif dash.words == "-" and self._tight_right and not self._tight_left:
            dash.kind, dash.words = Kind.SPACE, ""
        elif not self._stretch.needs.keeps_punctuation:
            dash.kind, dash.words = Kind.PAUSE, ""
        else:
            dash.kind = Kind.PUNCTUATION

    def _is_record(self) -> bool:
        """A team's wins and losses, as in `They are 11-3 this season`."""
        left, right, text = self._left, self._right, self._stretch.text
        if not (left.kind is right.kind is Kind.NUMBER and self._tight_left and self._tight_right):
            return False
        if self._tail.words == "record":
            return True
        before, is_counted = text[self._stretch.start : left.start], self._tail.words.endswith("s")
        if not _BEFORE_RECORDS.search(before[-24:]) or (is_counted and self._tail.words != "this"):
            return False
        return bool(_SEASON.search(text, self._stretch.start) and not _MATCH.search(before))

    def _is_minus(self) -> bool:
        left, right = self._left, self._right
        if self._dash.words not in ("-", "–"):
            return False
        has_operands = self._is_operand(left) and self._is_operand(right)
        if left.kind in _AMOUNTS or (has_operands and self._tight_left == self._tight_right):
            return has_operands and self._subtracts()
        is_sign = not self._tight_left or (
            left.kind in (Kind.PUNCTUATION, Kind.PAUSE, Kind.OPERATOR, Kind.SPACE) and left.words != ")"
        )
        return is_sign and self._tight_right and right.kind in _AMOUNTS and left.kind not in _ORDERED

    def _subtracts(self) -> bool:
        left, right, tail = self._left, self._right, self._tail
        if left.kind is Kind.OPERATOR or is_arithmetic(self._stretch, self._dash.start):
            return True
        if self._tight_left or self._lead.words.lower() in _BEFORE_HOURS or self._is_about_a_match():
            return False
        if self._tight_right:
            return not self._rises()
        if Kind.WORD in (left.kind, right.kind):
            return bool({left.words, right.words} & {"x", "y", "n"})
        if tail.kind is Kind.WORD and tail.words not in ("is", "gives", "makes", "leaves"):
            return False
        return left.kind is right.kind is Kind.NUMBER and not (self._rises() or self._is_labelled())

    def _is_about_a_match(self) -> bool:
        return _MATCH.search(self._stretch.text, self._stretch.start) is not None

    def _is_operand(self, token: Token) -> bool:
        written = self._stretch.text[token.start : token.end]
        is_variable = len(written) == 1 and written.isalpha() and token.kind is Kind.WORD
        is_power = token is self._left and token.kind is Kind.OPERATOR and written[:1] in "^²³"
        return (
            token.kind in _AMOUNTS
            or is_variable
            or is_power
            or written == (")" if token is self._left else "(")
        )

    def _is_range(self) -> bool:
        left, right = self._left, self._right
        if len(self._dash.words) > 2:
            return False
        kinds, words = {left.kind, right.kind}, {left.words.lower(), right.words.lower()}
        if kinds & {Kind.TIME, Kind.NUMBER} and words & _TIMES and (Kind.TIME in kinds or "noon" in words):
            return True
        if left.kind in (Kind.YEAR, Kind.DATE) and right.words.lower() in _UP_TO_NOW:
            return self._tail.kind is not Kind.WORD or self._tight_left
        if left.words.isupper() and self._lead.kind is Kind.TIME:
            return right.kind is Kind.TIME  # after a time zone
        if left.kind is right.kind is Kind.WORD:
            is_letters = len(left.words) == len(right.words) == 1 and left.words < right.words
            return (
                is_letters
                and self._tight_left
                and (self._dash.words == "–" or words in ({"a", "z"}, {"m", "f"}))
            )
        if not kinds <= _ORDERED:
            return False
        if self._tight_left and self._tight_right and self._dash.words != "—":
            return left.kind is not Kind.NUMBER or not self._is_in_a_serial()
        if left.kind is right.kind and left.kind in (Kind.TIME, Kind.DATE, Kind.WEEKDAY, Kind.ORDINAL):
            return True
        if kinds == {Kind.YEAR, Kind.DATE}:
            return self._lead.kind in (Kind.DATE, Kind.PUNCTUATION)
        if self._is_labelled():
            return False
        if left.kind is Kind.NUMBER and (
            right.kind is Kind.TIME or self._lead.words.lower() in _BEFORE_HOURS
        ):
            return True
        if left.kind is right.kind is Kind.NUMBER and self._is_about_a_match():
            return True
        if (
            left.kind is right.kind is Kind.MEASURE
            and left.words.split()[-1][:3] != right.words.split()[-1][:3]
        ):
            return False
        is_alike = left.kind is right.kind or (left.kind is Kind.NUMBER and right.kind in _AMOUNTS)
        return is_alike and (self._rises() or left.kind in (Kind.MONEY, Kind.MEASURE))

    def _is_in_a_serial(self) -> bool:
        """As in `b-1-5` and `978-0`, but not in the score `3-1`."""
        is_chained = (self._lead.words == "-" and self._lead.end == self._left.start) or (
            self._tail.words == "-"
            and self._tail.start == self._right.end
            and self._right.kind is Kind.NUMBER
        )
        falls_far = self._right.kind is Kind.NUMBER and (self._left.value or 0) > 200 and not self._rises()
        describes = re.match(r"-[a-z]{3}", self._stretch.text[self._right.end :])  # a `3-5-day` wait
        return (is_chained and not describes) or (falls_far and not _MATCH.search(self._stretch.text))

    def _rises(self) -> bool:
        low, high = self._left.value, self._right.value
        return low is None or high is None or low < high

    def _is_labelled(self) -> bool:
        """As in `Step 1 - 5 minutes`."""
        return self._lead.words.lower() in _LABELS and (
            self._tail.kind is Kind.WORD or self._right.kind is not Kind.NUMBER
        )
