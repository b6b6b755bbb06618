"""Spells out numbers, with their signs and units, in languages other than English.

One set of recognisers (`calendar`, `codes`, `ordinals`, `amounts`) serves every language. Each takes its
words from a `Grammar`, which is CLDR's data and a short module in `languages`. What no recogniser is sure of
stays as it was written, so that the model reads it as it would have without us.
"""

import functools
import itertools
import re
import threading

from babel import localedata

from legato.text.language import Language
from legato.text.numbers import amounts, calendar, codes, ordinals
from legato.text.numbers.grammar import DASHES, LETTER, Grammar
from legato.text.numbers.languages import GRAMMARS
from legato.text.numbers.units import Units
from legato.text.plain import THOUSANDS
from legato.text.tokens import Classes, Kind, Stretch, Token

_UNREAD = rf"\d+(?:[.,:/'-]\d+|[ {THOUSANDS}]\d{{3}}(?!\d))*(?:{LETTER}|\d)*"
_RANGES = {
    *itertools.product((Kind.TIME, Kind.MEASURE, Kind.NUMBER), [Kind.TIME]),
    *itertools.product((Kind.DATE, Kind.ORDINAL), repeat=2),
    (Kind.TIME, Kind.MEASURE),
    (Kind.MONEY, Kind.MONEY),
}
"""The kinds of a range's two ends."""
_loaded: dict[Language, tuple[Grammar, Classes]] = {}
_loading = threading.Lock()
_joined = functools.lru_cache(maxsize=32)(Classes)


def read(stretch: Stretch, first: Classes, last: Classes) -> None:
    """Reads a stretch, with its language's own classes between `first` and `last`."""
    if stretch.language.code not in GRAMMARS:
        _joined(first, last).read(stretch)
        return
    grammar, own = load_grammar(stretch.language)
    _joined(first, own, last).read(stretch)
    _join_ranges(stretch, grammar)


def needs_loading(language: Language) -> bool:
    return language.code in GRAMMARS and _locale(language) not in _loaded


def load_grammar(language: Language) -> tuple[Grammar, Classes]:
    """The first call for a language takes up to 0.1 s, so a server makes it on another thread."""
    if (locale := _locale(language)) not in _loaded:
        with _loading:
            _loaded[locale] = _loaded.get(locale) or _build(locale)
    return _loaded[locale]


@functools.lru_cache(maxsize=256)
def _locale(language: Language) -> Language:
    return language if localedata.exists(f"{language.code}_{language.region}") else Language(language.code)


def _build(language: Language) -> tuple[Grammar, Classes]:
    grammar, own = GRAMMARS[language.code](language), Classes()
    units = Units(grammar)
    calendar.add_classes(own, grammar, units)
    grammar.add_classes(own)
    codes.add_classes(own, grammar, units)
    ordinals.add_classes(own, grammar)
    amounts.add_classes(own, grammar, units)
    # The whole of something like `4K` or `1.2.3`, so that no part of it is read as a number.
    own.on(r"\d", _UNREAD)(lambda _, match: Token(Kind.WORD, grammar.unread(match[0])))
    return grammar, own


def _join_ranges(stretch: Stretch, grammar: Grammar) -> None:
    """A dash between two things of one kind, as in `9:00-18:00`, is the language's "to"."""
    for (low, dash), (_, high) in itertools.pairwise(itertools.pairwise(stretch.tokens)):
        if stretch.text[dash.start : dash.end] not in DASHES:
            continue
        symbols = {re.sub(r"[\d .,−-]", "", stretch.text[end.start : end.end]) for end in (low, high)}
        if (low.kind, high.kind) in _RANGES or (high.kind is Kind.MEASURE and len(symbols) == 1):
            dash.kind, dash.words = Kind.OPERATOR, grammar.to
