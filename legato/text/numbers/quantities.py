"""Puts a quantity into words, so that its numbers and its unit agree."""

import re
from typing import NamedTuple

from legato.text.numbers.grammar import Around, Grammar
from legato.text.numbers.units import Units, noun_of
from legato.text.numbers.values import Value

_MILLIONS = re.compile(r"(?i)(?:[mb]|tr)il[lh]?i?[oóõaã]\w+\Z")
"""In the Romance languages these are nouns, as in "a million of euros"."""


class Quantity(NamedTuple):
    """A number or a range, with its scale, its unit and the words around it."""

    values: list[Value]
    """Two for a range."""
    scale: str
    """As written, such as `Mio.`; or empty."""
    symbol: str
    """Of its unit or currency; or empty."""
    around: Around


def say(quantity: Quantity, grammar: Grammar, units: Units) -> str:
    """Empty if it is best left as it is written."""
    values = quantity.values
    if any(value.denominator for value in values) and not grammar.fractions:
        return ""
    if values[-1].denominator and not _is_fraction(quantity, grammar):
        return _out_of(quantity, grammar, units)
    if (quantity.symbol or quantity.scale) and quantity.around.before in grammar.labels:
        quantity = quantity._replace(around=Around("", quantity.around.after))
    words = _with_cents(quantity, grammar, units) or _with_unit(quantity, grammar, units)
    return grammar.join(grammar.negative(quantity.symbol) * values[0].is_negative, words)


def _with_unit(quantity: Quantity, grammar: Grammar, units: Units) -> str:
    last, (before, after) = quantity.values[-1], quantity.around
    scale = quantity.scale and grammar.inflect(units.scales[quantity.scale], last.plural, before)
    is_part = last.denominator > 2 and not (last.whole or scale)
    if not quantity.symbol:
        words = _numbers(quantity, scale or after, grammar)
        wants_of = (
            grammar.counts(1, after) if is_part else _MILLIONS.search(words) and grammar.counts(2, after)
        )
        # The noun is the client's own word, so "de" cannot be elided into it.
        can_have_of = wants_of and not scale and grammar.with_of(after) == f"{grammar.of} {after}"
        return grammar.join(words, scale, grammar.of if can_have_of else "")
    names = units.names(quantity.symbol)
    name = grammar.inflect(names, 10**6) if scale else grammar.inflect(names, last.plural, before)
    words = grammar.join(_numbers(quantity, scale or noun_of(name), grammar), scale)
    if (is_part or _MILLIONS.search(words)) and grammar.counts(1, noun_of(name).lower()):
        return grammar.join(words, grammar.with_of(name.format("").strip()))
    return name.format(words)


def _numbers(quantity: Quantity, noun: str, grammar: Grammar) -> str:
    """Its value, or the two of its range, in the form that `noun` asks for."""
    around, said = Around(quantity.around.before, noun), []
    for value in quantity.values:
        form = grammar.form(1 if value.denominator else value.whole, around)
        if value.denominator and value.whole:
            said.append(grammar.mixed(value.whole, value.numerator, value.denominator, form))
        elif value.denominator:
            said.append(grammar.fraction(value.numerator, value.denominator, form))
        elif value.decimals:
            mark = grammar.decimal_mark if quantity.symbol else value.mark
            said.append(grammar.decimal(value.whole, value.decimals, mark, form))
        else:
            may_be_years = len(quantity.values) > 1 and not (quantity.symbol or quantity.scale)
            said.append(
                (may_be_years and grammar.bare(value.whole, around)) or grammar.spell(value.whole, form)
            )
    if len(said) == 1:
        return said[0]
    minus = grammar.negative(quantity.symbol) * quantity.values[1].is_negative
    return grammar.range(said[0], grammar.join(minus, said[1]), around.before)


def _with_cents(quantity: Quantity, grammar: Grammar, units: Units) -> str:
    (value, *others), before = quantity.values, quantity.around.before
    names = units.cents(quantity.symbol)
    if (
        quantity.symbol not in units.currencies
        or quantity.scale
        or others
        or len(value.decimals) not in (1, 2)
    ):
        return ""
    whole = _with_unit(quantity._replace(values=[Value(value.whole)]), grammar, units)
    if not (count := int(value.decimals.ljust(2, "0"))):
        return whole
    # Cents alone would not say which currency a code such as USD stood for.
    if not names or (re.fullmatch("[A-Z]{3}", quantity.symbol) and not value.whole):
        return ""
    name = grammar.inflect(names, count, before)
    cents = grammar.join(grammar.spell(count, grammar.form(count, Around(before, name))), name)
    return grammar.with_cents.format(whole, cents) if value.whole else cents


def _is_fraction(quantity: Quantity, grammar: Grammar) -> bool:
    value, (before, after) = quantity.values[-1], quantity.around
    if value.numerator >= value.denominator or before in grammar.labels:
        return False
    if re.match(grammar.ratings, after.lower()):
        return False
    is_usual = value.numerator <= 2 or value.denominator < 10
    return bool(is_usual or value.whole or quantity.symbol or not grammar.out_of)


def _out_of(quantity: Quantity, grammar: Grammar, units: Units) -> str:
    """A mark or a page, such as `8/10`, or a pair with a unit, such as `120/80 mmHg`."""
    (value, *others), symbol = quantity.values, quantity.symbol
    is_pair = value.numerator > value.denominator
    if others or value.whole or value.is_negative or quantity.scale or (is_pair and not symbol):
        return ""
    last = units.count(value.denominator, symbol) if symbol else grammar.spell(value.denominator)
    word = grammar.over if is_pair else grammar.out_of or grammar.over
    return grammar.join(grammar.spell(value.numerator), word, last)
