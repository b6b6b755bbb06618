"""The symbols of units and currencies, and their names in a language. The names are CLDR's."""

import functools
import re
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import Literal

from babel.numbers import get_currency_name
from babel.units import format_unit

from legato.text.numbers.grammar import LETTER, Around, Grammar
from legato.text.vocabulary import any_of, word_set, word_table

WORD_END = rf"(?!(?<={LETTER})(?:{LETTER}|['\d]))"
"""Comes after a symbol that is not the start of a word, as the `l` of `l'eau` is."""

_ABBREVIATION = rf"[smtт]\.(?: ?\d|{LETTER})"
"""Such as `s. 12`, a page, and `т.е.`"""
# Symbols that are more often something else after a number, such as A, K and in, are left out.
_UNITS = word_table("""
    %=concentr-percent, ‰=concentr-permille, °C=temperature-celsius, °F=temperature-fahrenheit, °=angle-degree
    km=length-kilometer, m=length-meter, cm=length-centimeter, mm=length-millimeter, μm=length-micrometer
    nm=length-nanometer, ft=length-foot, km²=area-square-kilometer, m²=area-square-meter, ha=area-hectare
    cm²=area-square-centimeter, m³=volume-cubic-meter, cm³=volume-cubic-centimeter, l=volume-liter
    dl=volume-deciliter, cl=volume-centiliter, ml=volume-milliliter, t=mass-tonne, kg=mass-kilogram
    g=mass-gram, mg=mass-milligram, μg=mass-microgram, lb=mass-pound, oz=mass-ounce, h=duration-hour
    min=duration-minute, s=duration-second, ms=duration-millisecond, km/h=speed-kilometer-per-hour
    m/s=speed-meter-per-second, mph=speed-mile-per-hour, W=power-watt, kW=power-kilowatt, MW=power-megawatt
    GW=power-gigawatt, kWh=energy-kilowatt-hour, kcal=energy-kilocalorie, kJ=energy-kilojoule, V=electric-volt
    mA=electric-milliampere, Ω=electric-ohm, Hz=frequency-hertz, kHz=frequency-kilohertz
    MHz=frequency-megahertz, GHz=frequency-gigahertz, kB=digital-kilobyte, MB=digital-megabyte
    GB=digital-gigabyte, TB=digital-terabyte, Mbit=digital-megabit, Gbit=digital-gigabit, px=graphics-pixel
    hPa=pressure-hectopascal, mbar=pressure-millibar, mmHg=pressure-millimeter-ofhg
    mmol/l=concentr-millimole-per-liter
""")
_SPELLINGS = word_table("""
    ºC=°C, ° C=°C, º C=°C, °c=°C, ° c=°C, ºF=°F, Km=km, km2=km², m2=m², cm2=cm², m3=m³, cm3=cm³, L=l, mL=ml
    cL=cl, dL=dl, Kg=kg, KG=kg, gr=g, mcg=μg, min.=min, kmh=km/h, kph=km/h, Km/h=km/h, kwh=kWh, KWh=kWh, kw=kW
    KB=kB
""")
_CURRENCIES = word_set(
    "EUR USD GBP CHF JPY CNY CAD AUD NZD HKD SGD INR KRW RUB UAH PLN CZK HUF RON SEK NOK DKK BRL MXN ARS CLP "
    "COP PEN UYU PYG VES CRC GTQ HNL NIO PAB DOP MAD ZAR TRY"
)
_SIGNS = word_table("""
    €=EUR, $=USD, £=GBP, ¥=JPY, ₹=INR, ₩=KRW, ₽=RUB, ₴=UAH, ₡=CRC, zł=PLN, R$=BRL, US$=USD, MX$=MXN, Mex$=MXN
    C$=CAD, CA$=CAD, A$=AUD, AU$=AUD, HK$=HKD
""")
_NAMES_TOO = word_set("COP PEN VES NIO DOP MAD TRY CAD RON")
"""Before a number these are not money, as in `COP 28`."""
_SAMPLES = (1, 2, 5, Decimal("2.5"))
"""A count for each of CLDR's one, few, many and other, in the languages that have all four."""


class Units:
    """One language's units and currencies.

    Each table maps what is written to the usual symbol, which `names` takes.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._own = {**grammar.units, **grammar.currencies}
        local = {self._pattern(1, symbol, "short").replace("{0}", "").strip(): symbol for symbol in _UNITS}
        local.pop("", None)
        self.measures = _resolved(
            {**local, **{symbol: symbol for symbol in _UNITS}, **_SPELLINGS}, grammar.units
        )
        money = {symbol: symbol for symbol in (*_CURRENCIES, *_SIGNS)}
        money |= {
            code.lower(): code
            for code in _CURRENCIES
            if code in ("EUR", "USD") or not re.search("[AEIOU]|TRY", code)
        }
        money |= {sign.lower(): sign for sign in _SIGNS}
        self.currencies = _resolved(money, grammar.currencies)
        self.prefixes = [
            written
            for written in self.currencies
            if (written.upper() in _CURRENCIES - _NAMES_TOO) or unicodedata.category(written[-1]) == "Sc"
        ]
        self.scales = _dots_optional(grammar.scales)
        self.names = functools.cache(self._names)
        written = any_of(self.measures | self.currencies)
        self.pattern = rf"(?!{_ABBREVIATION}|{grammar.not_units})(?P<unit>{written}){WORD_END}"
        # A letter alone is a scale only before a currency, as in `5 M€`.
        self.scale_pattern = rf"(?!\w\b(?! ?[€$£]))(?P<scale>{any_of(self.scales)}){WORD_END}"
        self._next = re.compile(rf" ?{self.pattern}| ?{self.scale_pattern}")
        self._cents = {symbol: names for listed, names in grammar.cents.items() for symbol in listed.split()}

    def cents(self, symbol: str) -> str:
        """The names of a currency's hundredth; empty if we know none."""
        return self._cents.get(symbol) or self._cents.get(_SIGNS.get(symbol, ""), "")

    def at(self, text: str, position: int) -> re.Match[str] | None:
        """The unit, currency or scale that comes next."""
        return self._next.match(text, position)

    def count(self, number: int, symbol: str, before: str = "") -> str:
        """A whole number with its unit."""
        grammar = self._grammar
        name = grammar.inflect(self.names(symbol), number, before)
        return name.format(grammar.spell(number, grammar.form(number, Around(before, noun_of(name)))))

    def _names(self, symbol: str) -> str:
        """As `Grammar.inflect` takes them. In each, `{0}` stands for the number."""
        grammar = self._grammar
        if symbol in self._own:
            names = self._own[symbol].split("|")
        elif symbol in _UNITS:
            names = [self._pattern(count, symbol, "long") for count in _SAMPLES]
        else:
            names = [
                get_currency_name(_SIGNS.get(symbol, symbol), count, grammar.locale) for count in _SAMPLES
            ]
        return "|".join(name if "{0}" in name else grammar.join("{0}", name) for name in names)

    def _pattern(self, count: int | Decimal, symbol: str, length: Literal["short", "long"]) -> str:
        written = format_unit(count, _UNITS[symbol], length, locale=self._grammar.locale)
        return " ".join(re.sub(r"\d(?:[.,]\d)?", "{0}", written, count=1).split())


def _resolved(common: dict[str, str], own: Mapping[str, str]) -> dict[str, str]:
    table = common | {
        symbol: name[1:] if name.startswith("@") else name and symbol for symbol, name in own.items()
    }
    return {written: symbol for written, symbol in _dots_optional(table).items() if symbol}


def _dots_optional(table: Mapping[str, str]) -> dict[str, str]:
    return {**{written.removesuffix("."): meaning for written, meaning in table.items()}, **table}


def noun_of(name: str) -> str:
    """The word of a unit's name that its number agrees with."""
    return re.split("[ -]", name.partition("{0}")[2].strip())[0]
