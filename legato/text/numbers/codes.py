"""Phone numbers and codes, which are read digit by digit."""

import re

from legato.text.numbers.grammar import ENDS, STARTS, Grammar, follows
from legato.text.numbers.units import Units
from legato.text.plain import THOUSANDS
from legato.text.tokens import Classes, Kind, Stretch, Token

_GROUPS = (
    rf"(?:\+ ?)?(?:\d+[ -]?)?(?:\(\d{{1,5}}\) ?)?\d+(?:(?:[-–/. {THOUSANDS}]| [-–/] )\d+(?![:,]\d)){{0,7}}"
)
_IBAN = r"(?P<iban>[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?)"
_SERIAL = r"(?=[\d-]{0,16}[A-Z])(?=[A-Z\d-]{0,16}\d{3})[A-Z\d]+(?:-[A-Z\d]+)*"
_THOUSANDS = re.compile(rf"\+?[1-9]\d{{0,2}}(?:[. {THOUSANDS}]\d{{3}})+")
_ADDRESS = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}")
_EMERGENCY_NUMBERS = ("110", "112", "119", "120", "911")
_PHONE_DIGITS = 7
_LONGEST_QUANTITY = 9
"""Digits. In a sentence, a longer number with no separators is a code, unless it is round."""


def add_classes(classes: Classes, grammar: Grammar, units: Units) -> None:
    @classes.on(r"\d+(", rf"{STARTS}{_GROUPS}{ENDS}")
    def code(stretch: Stretch, match: re.Match[str]) -> Token | None:
        groups = re.findall(r"\d+", match[0])
        if units.at(stretch.text, match.end()):
            return None
        if _ADDRESS.fullmatch(match[0]) and not _THOUSANDS.fullmatch(match[0]):
            return Token(Kind.CODE, f" {grammar.point} ".join(map(grammar.digits, groups)))
        if not (_has_shape_of_code(match[0], groups) or _is_announced(grammar, stretch, match, groups)):
            return None
        plus = grammar.sign("+", stretch) if match[0][0] == "+" else ""
        return Token(Kind.CODE, grammar.join(plus, grammar.code(groups)))

    @classes.on(r"A-Z\d", rf"{STARTS}(?:{_IBAN}|{_SERIAL}){ENDS}")
    def serial(stretch: Stretch, match: re.Match[str]) -> Token | None:
        if not (match["iban"] or follows(grammar.codes, stretch, match.start())):
            return None
        groups = (re.findall(r"\d+|[A-Z]", group) for group in re.split("[ -]", match[0]))
        said = (" ".join(grammar.digits(part) or part for part in group) for group in groups)
        return Token(Kind.CODE, ", ".join(said))


def _has_shape_of_code(written: str, groups: list[str]) -> bool:
    sizes = [len(group) for group in groups]
    if len(groups) == 1 and written[0] == "0":
        return len(written) > 1
    if sum(sizes) < _PHONE_DIGITS or _THOUSANDS.fullmatch(written):
        return False
    if len(groups) == 1:
        return written[0] == "+"
    if "(" in written or (written[0] in "+0" and not re.fullmatch(r"\+?\d+\.\d+", written)):
        return True
    if "." in written or all(re.fullmatch(r"(?:1\d|20)\d\d|\d*00", group) for group in groups):
        return False  # years, or round numbers
    if len(groups) == 2:
        return "-" in written and sizes[1] >= 4 and not written.endswith("0")
    return max(sizes) > 2 and ("-" in written or min(sizes) > 2)


def _is_announced(grammar: Grammar, stretch: Stretch, match: re.Match[str], groups: list[str]) -> bool:
    digits, around = sum(map(len, groups)), grammar.around(stretch, *match.span())
    if digits < 3 or "." in match[0] or grammar.counts(2, around.after):
        return False
    if around.before and len(groups) == 1 and digits > _LONGEST_QUANTITY and not match[0].endswith("000"):
        return True
    if digits >= 5 and len(groups) == 1 and around.before in grammar.labels:
        return True
    is_long = digits >= 6 or match[0] in _EMERGENCY_NUMBERS
    return follows(grammar.codes, stretch, match.start()) or (
        is_long and follows(grammar.phones, stretch, match.start())
    )
