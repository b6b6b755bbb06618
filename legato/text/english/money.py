"""Amounts of money. The names of currencies are CLDR's."""

import re
from typing import NamedTuple

from babel import Locale
from babel.core import get_global
from babel.numbers import get_currency_name

from legato.text.english.context import describes_a_noun
from legato.text.english.numerals import NUMBER, SCALE, cardinal, number, value_of
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of, word_set, word_table

CLASSES = Classes()


class _Currency(NamedTuple):
    one: str
    several: str
    hundredth: str = ""
    hundredths: str = ""
    whose: str = ""
    """Said before cents that stand alone, which could be any currency's."""


def _currency(code: str, *, short: bool) -> _Currency:
    one, several = (get_currency_name(code, count, "en") for count in (1, 2))
    whose = one.replace("dollar", "").strip() + " "
    if short:
        one, several = one.split()[-1].lower(), several.split()[-1].lower()
    hundredths = {"GBP": ("penny", "pence"), "INR": ("paisa", "paise")}.get(code, ())
    if one.endswith(("dollar", "euro")):
        return _Currency(one, several, "cent", "cents", whose)
    return _Currency(one, several, *hundredths)


_IN_USE = {
    code
    for uses in get_global("territory_currencies").values()
    for code, _, end, tender in uses
    if tender and not end
}
_SIGNS = {
    sign: code
    for code, sign in Locale("en").currency_symbols.items()
    if code in _IN_USE and not sign[-1].isalpha()
}
# CLDR has these signs only in the locales that use them.
_SIGNS |= word_table("""
    ₽=RUB, ₺=TRY, ₴=UAH, ₦=NGN, ฿=THB, ₸=KZT, ₡=CRC, ₲=PYG, ₵=GHS, ₭=LAK, ₮=MNT, ₼=AZN, ₾=GEL, ৳=BDT, ￥=JPY
    ₨=INR, Rs=INR, Rs.=INR, US$=USD, C$=CAD, AU$=AUD, S$=SGD
""")
_FAMILIAR = word_set("USD EUR GBP INR JPY")
_ALSO_WORDS = word_set("ALL TOP CUP TRY AMD MAD PEN GEL SOS BOB COP MOP BAM RON PHP SSP CVE KGS")
_CURRENCIES = {
    **{code: _currency(code, short=code in _FAMILIAR) for code in _IN_USE - _ALSO_WORDS},
    **{sign: _currency(code, short=len(sign) == 1 or code in _FAMILIAR) for sign, code in _SIGNS.items()},
    **dict.fromkeys(("₿", "BTC"), _Currency("bitcoin", "bitcoin")),
    "RMB": _Currency("yuan", "yuan"),
    "$": _Currency("dollar", "dollars", "cent", "cents"),
}
_SCALES = word_table(
    "k=thousand, m=million, mm=million, mn=million, mil=million, b=billion, bn=billion, t=trillion, "
    "tn=trillion, cr=crore, l=lakh"
)
SIGNS = "".join(sign for sign in _CURRENCIES if len(sign) == 1)

_CURRENCY = rf"(?:{any_of(sign for sign in _CURRENCIES if not re.fullmatch('[A-Z]{3}', sign))}|[A-Z]{{3}})"
_AMOUNT = rf"(?:\d{{1,3}}(?:\.\d{{3}})+,\d\d(?!\d)|\d+,\d\d(?![\d,])|{NUMBER})"
_SCALE = rf"(?: (?i:{SCALE})|(?i:{any_of(_SCALES)})\b| (?:bn|mn|[KMBb])\b)"


def _amount(text: str) -> str:
    """With a point for its decimals."""
    return text.replace(".", "").replace(",", ".") if re.search(r",\d\d\Z", text) else text


def _scaled(amount: str, scale: str | None) -> str:
    scale = (scale or "").strip().lower()
    return f"{number(amount)} {_SCALES.get(scale, scale)}".rstrip()


def _money(currency: _Currency, amount: str, scale: str | None, *, describes: bool = False) -> str:
    whole, _, fraction = amount.partition(".")
    fraction = fraction.rstrip("0")
    if scale or len(fraction) > 2 or (fraction and not currency.hundredth):
        return f"{_scaled(amount, scale)} {currency.one if describes else currency.several}"
    cents = int(fraction.ljust(2, "0"))
    parts = []
    if whole.strip("0") or not cents:
        is_one = whole == "1" or (describes and not cents)
        parts.append(f"{number(whole or '0')} {currency.one if is_one else currency.several}")
    if cents:
        name = currency.hundredth if cents == 1 else currency.hundredths
        parts.append(f"{cardinal(cents)} {'' if parts else currency.whose}{name}")
    return " and ".join(parts)


@CLASSES.on(
    SIGNS + "A-Z",
    rf"(?P<sign>{_CURRENCY}) ?\$?(?P<minus>[-−])?"
    rf"(?:(?P<low>{NUMBER})(?:[-–]|(?<![.,]\d\d) – )(?:(?P=sign))?(?=\d))?"
    rf"(?P<amount>{_AMOUNT})(?P<scale>{_SCALE})?(?: (?P<name>dollars?|euros?|pounds?|[A-Z]{{3}})\b)?",
)
def _sign_first(stretch: Stretch, match: re.Match[str]) -> Token | None:
    if not (currency := _CURRENCIES.get(match["sign"])):
        return None
    name, end = match["name"], 0
    if name in _CURRENCIES:
        currency = _CURRENCIES[name]  # `$5 CAD`
    elif name and name not in (currency.one, currency.several):
        end = match.start("name") - 1
    amount, low = _amount(match["amount"]), match["low"]
    words = _money(currency, amount, match["scale"], describes=describes_a_noun(stretch, match))
    if low:
        words = (
            f"{_money(currency, low, None) if '.' in low and not match['scale'] else number(low)} to {words}"
        )
    return Token(Kind.MONEY, "minus " * bool(match["minus"]) + words, value_of(amount), end=end)


@CLASSES.on(r"\d.", rf"(?P<amount>{_AMOUNT})(?P<scale>{_SCALE})? ?(?P<sign>{_CURRENCY})(?![^\W_]| ?\d)")
def _sign_last(stretch: Stretch, match: re.Match[str]) -> Token | None:
    if not (currency := _CURRENCIES.get(match["sign"])):
        return None
    amount = _amount(match["amount"])
    return Token(Kind.MONEY, _money(currency, amount, match["scale"]), value_of(amount))


@CLASSES.on(SIGNS, r"(.)\1*")
def _sign_alone(stretch: Stretch, match: re.Match[str]) -> Token:
    currency = _CURRENCIES[match[1]]
    if len(match[0]) > 1:
        return Token(Kind.SPACE, "")
    return Token(Kind.WORD, currency.several if stretch.word_before(match) == "in" else currency.one)
