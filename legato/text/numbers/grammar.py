"""The base class of the languages: the words and rules with which numbers are said."""

import functools
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import NamedTuple

from babel import Locale
from babel.numbers import get_decimal_symbol
from unicode_rbnf import FormatOptions, RbnfEngine

from legato.text.language import Language
from legato.text.length import CJK
from legato.text.tokens import Classes, Kind, Stretch
from legato.text.vocabulary import word_set, word_table

LETTER = rf"[^\W\d_{CJK}]"
"""One that runs into its neighbours. Chinese has no spaces, so a number may touch any of its characters."""
DASHES = "-–—−~～"
STARTS = rf"(?<![^\W{CJK}][./_@])(?<!\d[,:])(?<! \.)"
"""Comes before a number that is no part of an address or a name, as those of `v2.0` and `a.com/5` are."""
ENDS = rf"(?![.,:/']?\d|{LETTER}|[_@])"
"""Comes after the whole of a number."""

COUNTING = "numbering"
MASCULINE = "cardinal-masculine"
FEMININE = "cardinal-feminine"
NEUTER = "cardinal-neuter"
"""Forms of a number, by the names of CLDR's rule sets without their `spellout-`."""

_WORD_BEFORE = re.compile(r"([^\W\d_]+)[.:]? ?\Z")
_PLURAL_CATEGORIES = ("one", "few", "many", "other")
_SOFT_HYPHEN = "\xad"
_engine = functools.cache(RbnfEngine.for_language)


class Around(NamedTuple):
    """The words on either side of a number. Each is empty if anything but a space lies between."""

    before: str = ""
    """In lower case."""
    after: str = ""


class Grammar:
    """How one language says numbers. A subclass sets the attributes, and overrides a method where it must.

    In a table, `a|b` gives a word's singular and plural, and `a|b|c|d` CLDR's one, few, many and other.
    """

    comma: str
    point: str
    to: str
    per: str
    signs: Mapping[str, str]
    """Made by `named_signs`."""
    to_after: Mapping[str, str] = word_table("")
    """What a range has for `to` after certain words, as in "between 3 and 5"."""
    of = ""
    """Comes between millions or a fraction and their unit."""
    out_of = ""
    """For a mark or a page, as in `8/10`. Without it they are fractions."""
    ratings = "(?!)"
    """A pattern for words which show that the `4/5` before them is a mark."""
    over = ""
    """For a pair of readings, as in `120/80 mmHg`."""
    versus = ""
    scores = "(?!)"
    """A pattern for words which show that `3:1` and `3-1` are a score or a ratio."""

    scales: Mapping[str, str] = word_table("")
    units: Mapping[str, str] = word_table("")
    """Beyond the common ones, by symbol: a name, or `@` and another symbol. An empty one is no unit here."""
    not_units = "(?!)"
    """A pattern for text after a number that only looks like a unit, as the Spanish `ha` does."""
    currencies: Mapping[str, str] = word_table("")
    """Everyday names, where CLDR has formal ones such as "US dollar". Written as `units` are."""
    cents: Mapping[str, str] = word_table("")
    """By a list of currencies. The others are read with decimals."""
    with_cents = "{0} {1}"

    clock = ("{hours}", "{hour} {minute}")
    """On the hour, and past it. `hours` includes the unit."""
    hour_form = FEMININE
    clock_minutes = "min"
    """The symbol of the minutes in a time that has seconds."""
    hour_marks = "h"
    """What may follow a time. One of a single letter may also stand for the colon, as in `14h30`."""
    before_times: frozenset[str] = word_set("")
    """After these, `14.30` is a time."""
    before_dates: frozenset[str] = word_set("")
    """After these, `14/3` is a date."""
    day_and_month = "{0} {1}"
    with_year = "{0} {1}"
    year_mark = "(?!)"
    """A pattern for what may follow a date's year, and `with_year` says anyway."""
    reads_weekdays = True
    """Whether `Mo-Fr` is said with the days' full names."""
    first_day = ""
    """The first of a month, where it alone is an ordinal."""

    ordinal_endings: Mapping[str, str] = word_table("")
    """The form that each written ending asks for."""
    ranked = "(?!)"
    """A pattern for nouns which show that the `3°` or `3.` before them is an ordinal."""
    roman_ordinals = "(?!)"
    before_roman: frozenset[str] = word_set("")
    """After these a Roman numeral is a plain number."""
    fractions: Mapping[str, str] = word_table("")
    """The names of parts that are not ordinals, by denominator. Without any, fractions are not read."""
    with_fraction = "{0} {1}"
    halves: Mapping[str, str] = word_table("")
    """Before a noun, by the form that it takes."""

    codes = "(?!)"
    """A pattern for words which show that a number soon after them is read digit by digit."""
    phones = "(?!)"
    """The same for phone and account numbers, which are longer."""
    labels: frozenset[str] = word_set("")
    """After these a number names something, as in "page 1", and so agrees with no noun."""
    not_nouns: frozenset[str] = word_set("")
    feminine = "(?!)"
    """A pattern for the whole of a feminine noun in lower case."""
    rule_sets: Mapping[str, str] = word_table("")
    """Where CLDR has another name for a form."""
    space = " "
    long_decimals = 4
    """From this many on, decimals are read one by one."""

    def __init__(self, language: Language) -> None:
        self.locale = Locale(language.code, language.region or None)
        self.decimal_mark = get_decimal_symbol(self.locale)
        has_own_rules = str(self.locale) in RbnfEngine.get_supported_languages()
        self._engine = _engine(str(self.locale) if has_own_rules else language.code)
        self.spell = functools.lru_cache(maxsize=4096)(self._spell)

    def add_classes(self, classes: Classes) -> None:
        """Adds recognisers for what this language alone writes."""

    def _spell(self, number: int, form: str = COUNTING) -> str:
        name = f"spellout-{self.rule_sets.get(form, form)}"
        spelled = self._engine.format_number(
            number, ruleset_names=[name], options=FormatOptions.PRESERVE_SOFT_HYPENS
        )
        return self.respell(spelled.text, form).replace(_SOFT_HYPHEN, "")

    def respell(self, words: str, form: str) -> str:
        """Corrects CLDR's words, in which soft hyphens part a compound."""
        return words

    def digits(self, text: str) -> str:
        return self.space.join(self.spell(int(digit)) for digit in text if digit.isdecimal())

    def code(self, groups: list[str]) -> str:
        return ", ".join(map(self.digits, groups))

    def decimal(self, whole: int, decimals: str, mark: str, form: str) -> str:
        """`mark` is the comma or the point that was written."""
        significant = decimals.lstrip("0")
        if len(decimals) >= self.long_decimals or not significant:
            parts = [self.digits(decimals)]
        else:
            parts = [self.digits(decimals.removesuffix(significant)), self.spell(int(significant))]
        return self.join(self.spell(whole), self.comma if mark == "," else self.point, *parts)

    def fraction(self, numerator: int, denominator: int, form: str) -> str:
        """`form` is that of the noun which follows."""
        if (numerator, denominator) == (1, 2) and form in self.halves:
            return self.halves[form]
        names = self.fractions.get(str(denominator)) or self.part(denominator)
        return self.join(self.spell(numerator, MASCULINE), self.inflect(names, numerator))

    def mixed(self, whole: int, numerator: int, denominator: int, form: str) -> str:
        part = self.fraction(numerator, denominator, MASCULINE if form == COUNTING else form)
        return self.with_fraction.format(self.spell(whole, COUNTING if form == MASCULINE else form), part)

    def part(self, denominator: int) -> str:
        name = self.spell(denominator, "ordinal-masculine")
        return f"{name}|{name}s"

    def ordinal(self, number: int, form: str, around: Around) -> str:
        return self.spell(number, form)

    def regnal(self, number: int, *, is_queen: bool) -> str:
        """The numeral after a monarch's name. Empty leaves it to the model."""
        return ""

    def day(self, number: int, before: str) -> str:
        return self.first_day if number == 1 and self.first_day else self.spell(number)

    def year(self, number: int) -> str:
        return self.spell(number)

    def date(self, day: int, month: int, year: int | None, before: str) -> str:
        words = self.day_and_month.format(self.day(day, before), self.locale.months["format"]["wide"][month])
        return words if year is None else self.with_year.format(words, self.year(year))

    def time(self, hour: int, minute: int, hours: str, before: str) -> str:
        """`hours` is the hour with its unit, as in "two hours"."""
        return self.clock[minute > 0].format(
            hour=self.spell(hour, self.hour_form), hours=hours, minute=self.spell(minute)
        )

    def time_of_day(self, hour: int) -> str:
        """What `a.m.` or `p.m.` says of an hour from 0 to 23. Empty leaves them as written."""
        return ""

    def bare(self, number: int, around: Around) -> str:
        """A whole number with no sign, separator or unit. Empty leaves it to the model."""
        return self.spell(number, self.form(number, around))

    def unread(self, written: str) -> str:
        """What the model gets of digits that no recogniser has taken."""
        return written

    def form(self, number: int, around: Around) -> str:
        """The form of a number that counts the word after it."""
        if around.before in self.labels or not self.counts(number, around.after):
            return COUNTING
        return self.gender(around.after)

    def counts(self, number: int, word: str) -> bool:
        """Whether the word after a number looks like what it counts."""
        is_noun = len(word) > 1 and word.islower() and word not in self.not_nouns
        return is_noun and (number == 1 or word.endswith(("s", "x")) or word in self.scales)

    def gender(self, noun: str) -> str:
        return FEMININE if re.fullmatch(self.feminine, noun.lower()) else MASCULINE

    def inflect(self, names: str, count: int | Decimal, before: str = "") -> str:
        """The one of `names` that follows this count."""
        forms = names.split("|")
        return forms[min(_PLURAL_CATEGORIES.index(self.locale.plural_form(count)), len(forms) - 1)]

    def negative(self, symbol: str) -> str:
        """The word for a minus before an amount of this unit."""
        return self.signs["−"]

    def sign(self, sign: str, stretch: Stretch) -> str:
        return self.signs[sign]

    def range(self, low: str, high: str, before: str) -> str:
        return self.join(low, self.to_after.get(before, self.to), high)

    def each(self, unit: str) -> str:
        """For a slash before a unit, or with none, before some other word."""
        return self.join(self.per, unit)

    def with_of(self, noun: str) -> str:
        return self.join(self.of, noun)

    def join(self, *words: str) -> str:
        return self.space.join(filter(None, words))

    def around(self, stretch: Stretch, start: int, end: int) -> Around:
        """The dash of a range of times or dates counts as the word that it will be read as."""
        word = _WORD_BEFORE.search(stretch.text[max(0, start - 24) : start])
        before = word[1].lower() if word else ""
        if stretch.last_kind(2) in (Kind.TIME, Kind.DATE, Kind.ORDINAL):
            dash = stretch.tokens[-1]
            before = self.to if stretch.text[dash.start : dash.end] in DASHES else before
        return Around(before, stretch.word_at(end))


def named_signs(names: str) -> dict[str, str]:
    """Takes the words for + − × ÷ = ± < > ≈ and №, with commas between."""
    signs = dict(zip("+−×÷=±<>≈№", names.split(", "), strict=True))
    return signs | {"~": signs["≈"]} | dict.fromkeys(("n°", "nº", "N°", "Nº", "n.º", "N.º", "#"), signs["№"])


def follows(cue: str, stretch: Stretch, start: int) -> bool:
    """Whether the pattern is found shortly before `start`, with no other number or sentence end between."""
    clause = re.split(r"[\d!?。，]|(?<=\w{5})\. ", stretch.text[max(0, start - 48) : start])[-1]
    return re.search(cue, clause.lower()) is not None
