"""A number as it is written: whole, with decimals, or a fraction."""

import re
import unicodedata
from decimal import Decimal
from typing import NamedTuple

from legato.text.plain import THOUSANDS, VULGAR

_GROUPED = "|".join(
    rf"[1-9]\d{{0,2}}(?:[{marks}]\d{{3}}(?!\d))+" for marks in (".", ",", "'", f" {THOUSANDS}")
)
WHOLE = rf"(?:{_GROUPED}|\d+)"
VALUE = rf"(?:(?:\d{{1,3}} ?)?[{VULGAR}]|(?:\d{{1,3}} (?=\d/))?\d{{1,3}}[/∕]{WHOLE}|{WHOLE}(?:[.,]\d+)?)"

_FRACTION = re.compile(r"(?:(\d+) )?(\d+)[/∕⁄](.+)")
_MAX_DIGITS = 18
"""CLDR has no words for longer numbers."""


class Value(NamedTuple):
    """The parts of a written number."""

    whole: int
    decimals: str = ""
    mark: str = ""
    """The comma or the point before the decimals."""
    numerator: int = 0
    denominator: int = 0
    is_negative: bool = False

    @property
    def is_whole(self) -> bool:
        return not (self.decimals or self.denominator)

    @property
    def size(self) -> Decimal:
        return Decimal(f"{self.whole}.{self.decimals}") + Decimal(self.numerator) / (self.denominator or 1)

    @property
    def plural(self) -> Decimal:
        """The count that a noun agrees with. A fraction has decimals, so that it takes their plural."""
        if self.denominator:
            return self.whole + Decimal("0.5") if self.whole else Decimal(1)
        return Decimal(f"{self.whole}.{self.decimals}")


def whole_of(written: str) -> int:
    return int(re.sub(r"\D", "", written))


def parse(written: str, decimal_mark: str, *, is_negative: bool) -> Value | None:
    """Takes a match of `VALUE`. Its shape shows which mark is which; `decimal_mark` settles `1,250`."""
    if len(written) > 2 * _MAX_DIGITS:
        return None
    if not written[-1].isdecimal():
        written = f"{written[:-1].strip()} {unicodedata.normalize('NFKC', written[-1])}".strip()
    if found := _FRACTION.fullmatch(written):
        whole, numerator, denominator = int(found[1] or 0), int(found[2]), whole_of(found[3])
        is_sound = numerator and 1 < denominator < 10**12 and "0" not in (found[2][0], found[3][0])
        return Value(whole, "", "", numerator, denominator, is_negative) if is_sound else None
    digits, mark, decimals = written, "", ""
    if found := re.fullmatch(r"(.+)([.,])(\d+)", written):
        could_group = re.fullmatch(_GROUPED, written)
        if not could_group or (found[2] == decimal_mark and found[1].isdecimal()):
            digits, mark, decimals = found.groups()
    if (mark and mark in digits) or whole_of(digits) >= 10**_MAX_DIGITS:
        return None
    return Value(whole_of(digits), decimals, mark, is_negative=is_negative)
