"""Finds numbers and ranges, with their sign, their scale, and their unit or currency: `-3,5 Mio. €/Jahr`."""

import re

from legato.text.length import CJK
from legato.text.numbers.grammar import DASHES, ENDS, LETTER, STARTS, Grammar, follows
from legato.text.numbers.quantities import Quantity, say
from legato.text.numbers.units import WORD_END, Units
from legato.text.numbers.values import VALUE, Value, parse
from legato.text.plain import VULGAR
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of

_MINUS = r"\-–−"
_SIGN = rf"(?<![^\s(\[:=/~≈<>\"«„“，：（、{CJK}])[{_MINUS}]"
_SUBTRACTION = r"(?:(?<=(?i:(utc|gmt)))|(?<=[\da-z)])|(?<=[\d)] )). ?(?=[\d(])"
_EQUALS = re.compile("=|等于")
_SECOND = re.compile(rf"(?P<dash> ?[{DASHES}] ?)(?P<sign>[{_MINUS}])?(?P<value>{VALUE})")
_GOES_ON = re.compile(r"[:h]\d|-\w")
_TIME = re.compile(r"\d\d?[:h]\d\d")
_ENDS = re.compile(rf"{ENDS}|x ?\d")


def add_classes(classes: Classes, grammar: Grammar, units: Units) -> None:
    amounts = _Amounts(grammar, units)
    if grammar.versus:
        classes.on(r"\d", rf"{STARTS}(\d{{1,3}})(:| ?[-–] ?)(\d{{1,3}}){ENDS}(?!-\d)")(amounts.score)
    classes.on(_MINUS, _SUBTRACTION)(amounts.subtraction)
    currency = rf"(?<!{LETTER})(?P<prefix>{any_of(units.prefixes)}) ?(?P<inner>[{_MINUS}])?"
    head = rf"(?P<sign>{_SIGN})?(?:{currency}|{STARTS})(?P<value>{VALUE})"
    classes.on(rf"\d{VULGAR}{_MINUS}{_initials(units.prefixes)}", head)(amounts.amount)
    classes.on(_initials(list(grammar.signs)), rf"{any_of(grammar.signs)}(?= ?[-−(]?[\d$€£¥])")(amounts.sign)
    classes.on("x*", r"(?:(?<=\d)|(?<=\d )).(?= ?\d)")(amounts.sign)


def _initials(words: list[str]) -> str:
    return re.escape("".join(sorted({word[0] for word in words})))


class _Amounts:
    def __init__(self, grammar: Grammar, units: Units) -> None:
        self._grammar, self._units = grammar, units
        self._symbols = units.measures | units.currencies
        # Where the currency is written first, the € of `in 2024 € 15` belongs to the 15.
        leads = grammar.locale.currency_formats["standard"].pattern.startswith("¤")
        not_the_next = rf"(?!{any_of(units.prefixes)} ?\d)" if leads else ""
        self._tail = re.compile(
            rf"(?:[,.][-–]{{1,2}}(?!\d))?(?: ?{units.scale_pattern})?"
            rf"(?:(?(scale)(?: {grammar.of})?) ?{not_the_next}{units.pattern}"
            r"(?P<cents>(?<=[€£$])\d\d(?!\d))?)?"
            r"(?P<per> ?/ ?(?:(?P<count>10{1,6}) ?)?"
            rf"(?:(?P<per_unit>{any_of(units.measures)}){WORD_END}|(?=[^\W\d_])))?"
        )

    def score(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        grammar, first, second = self._grammar, int(match[1]), int(match[3])
        is_ratio = match[2] == ":" and len(match[3]) != 2
        if not (is_ratio or follows(grammar.scores, stretch, match.start())):
            return None
        if self._units.at(stretch.text, match.end()) or grammar.counts(second, stretch.word_after(match)):
            return None
        return Token(Kind.NUMBER, grammar.join(grammar.spell(first), grammar.versus, grammar.spell(second)))

    def subtraction(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        is_minus = match[1] or _is_arithmetic(stretch, match.start())
        return Token(Kind.OPERATOR, self._grammar.signs["−"]) if is_minus else None

    def sign(self, stretch: Stretch, match: re.Match[str]) -> Token:
        return Token(Kind.OPERATOR, self._grammar.sign("×" if match[0] in "x*" else match[0], stretch))

    def amount(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        grammar, text = self._grammar, stretch.text
        if not (found := self._values(stretch, match)):
            return None
        values, end = found
        tail = self._tail.match(text, end)
        assert tail is not None
        if tail["cents"] and not values[-1].is_whole:
            return None
        if tail["cents"]:
            values[-1] = values[-1]._replace(decimals=tail["cents"], mark=grammar.decimal_mark)
        symbol = self._symbols.get(tail["unit"] or match["prefix"], "")
        # The slash of `3/B` is no "per".
        has_per = bool(tail["per"] and (symbol or tail["per_unit"]))
        end = tail.start("per") if tail["per"] and not has_per else tail.end()
        if text[end - 1].isdecimal() and not _ENDS.match(text, end):
            return None
        around = grammar.around(stretch, match.start(), end)
        if text[match.start() : end].isdecimal():
            words = grammar.bare(values[0].whole, around)
        else:
            words = say(Quantity(values, tail["scale"] or "", symbol, around), grammar, self._units)
        if not words:
            return None
        kind = Kind.MONEY if symbol in self._units.currencies else Kind.MEASURE if symbol else Kind.NUMBER
        return Token(kind, grammar.join(words, self._per(tail) if has_per else ""), end=end)

    def _values(self, stretch: Stretch, match: re.Match[str]) -> tuple[list[Value], int] | None:
        """The amount's value, or the two of its range, and where they end."""
        grammar, text, end = self._grammar, stretch.text, match.end()
        # Dollars and pounds before their amount are written as in English.
        mark = "." if match["prefix"] in ("$", "US$", "£") and "," in match["value"] else grammar.decimal_mark
        low = parse(match["value"], mark, is_negative=bool(match["sign"] or match["inner"]))
        if not low or (match["sign"] and _touches_an_amount(stretch, match)):
            return None
        if not (second := _SECOND.match(text, end)) or _is_arithmetic(stretch, end):
            return [low], end
        high = parse(second["value"], mark, is_negative=bool(second["sign"]))
        # In `Schritt 1 – 200 g Mehl`, the dash stands for a colon.
        is_heading = " " in second["dash"] and grammar.around(stretch, *match.span()).before in grammar.labels
        if high and _ascends(low, high) and not (is_heading or _GOES_ON.match(text, second.end())):
            return [low, high], second.end()
        return ([low], end) if second["dash"] != "-" or _TIME.match(text, end + 1) else None

    def _per(self, tail: re.Match[str]) -> str:
        grammar, units = self._grammar, self._units
        if not (symbol := units.measures.get(tail["per_unit"])):
            return grammar.each(tail["count"] or "")
        if tail["count"]:
            return grammar.join(grammar.per, units.count(int(tail["count"]), symbol))
        return grammar.each(grammar.inflect(units.names(symbol), 1).format("").strip())


def _is_arithmetic(stretch: Stretch, position: int) -> bool:
    return _EQUALS.search(stretch.text, position, position + 24) is not None


def _touches_an_amount(stretch: Stretch, match: re.Match[str]) -> bool:
    """The dash of `5元-10元` is no minus."""
    is_amount = stretch.last_kind() in (Kind.MONEY, Kind.MEASURE, Kind.TIME, Kind.DATE)
    return is_amount and stretch.tokens[-1].end == match.start()


def _ascends(low: Value, high: Value) -> bool:
    """Temperatures are also given from high to low, and the second of two years by its last digits."""
    is_season = 1900 < low.whole < 2100 and 100 > high.whole > low.whole % 100
    return low.is_negative or high.is_negative or is_season or low.size < high.size
