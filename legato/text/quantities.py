"""English readings of all that is written with digits: phone numbers, dates, times, money, measures."""

import re

from legato.text.numerals import cardinal, digits, number, ordinal, pair, year
from legato.text.rules import Rules

_MONTHS = (
    *("January", "February", "March", "April", "May", "June", "July", "August", "September"),
    *("October", "November", "December"),
)
_MONTH_BY_START = {month[:3]: month for month in _MONTHS}
# Sign: one, several, a hundredth, several hundredths.
_CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "€": ("euro", "euros", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "₹": ("rupee", "rupees", "paisa", "paise"),
    "¥": ("yen", "yen", "sen", "sen"),
}
_CURRENCY_CODES = {"USD": "$", "EUR": "€", "GBP": "£", "INR": "₹", "JPY": "¥"}
_SCALES = {"k": "thousand", "m": "million", "b": "billion", "bn": "billion", "t": "trillion"}
# The plural adds an s at the `*`.
_UNITS = {
    **{"m²": "square meter*", "㎡": "square meter*", "km²": "square kilometer*", "µm": "micrometer*"},
    **{"%": "percent", "¢": "cent*", "°C": "degree* Celsius", "°F": "degree* Fahrenheit", "°": "degree*"},
    **{"km/h": "kilometer* per hour", "kph": "kilometer* per hour", "mph": "mile* per hour"},
    **{"m/s": "meter* per second", "km": "kilometer*", "cm": "centimeter*", "mm": "millimeter*"},
    **{"mi": "mile*", "ft": "feet", "kg": "kilogram*", "mg": "milligram*", "g": "gram*", "lbs": "pound*"},
    **{"lb": "pound*", "oz": "ounce*", "ml": "milliliter*", "mL": "milliliter*", "tsp": "teaspoon*"},
    **{"tbsp": "tablespoon*", "ms": "millisecond*", "sec": "second*", "min": "minute*", "mins": "minute*"},
    **{"hr": "hour*", "hrs": "hour*", "kB": "kilobyte*", "KB": "kilobyte*", "MB": "megabyte*"},
    **{"GB": "gigabyte*", "TB": "terabyte*", "Mbps": "megabit* per second", "Hz": "hertz"},
    **{
        "kHz": "kilohertz",
        "MHz": "megahertz",
        "GHz": "gigahertz",
        "kW": "kilowatt*",
        "kWh": "kilowatt hour*",
    },
}
_VULGAR_FRACTIONS = {"½": "1/2", "⅓": "1/3", "⅔": "2/3", "¼": "1/4", "¾": "3/4", "⅛": "1/8"}

_NUMBER = r"(?:(?<!\d)(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
_MONTH = rf"(?:{'|'.join(_MONTHS)}|(?:Sept|{'|'.join(_MONTH_BY_START)})\b\.?)"
_DAY = r"(3[01]|[12]\d|0?[1-9])(?:st|nd|rd|th)?"
_SIGN = f"[{''.join(_CURRENCIES)}]"
_CODE = "|".join(_CURRENCY_CODES)
_SCALE = r"(?: (?:thousand|million|billion|trillion)|bn|[kKmMBT])\b"
_UNIT = "|".join(map(re.escape, sorted(_UNITS, key=len, reverse=True)))
# The last dot of "p.m." stays where it also ends the sentence.
_HALF_DAY = r" ?([AaPp])(?:[Mm]\b|\.[Mm]\b(?:\.(?! ?$| [A-Z][a-z]* ))?)"


def _phone(match: re.Match[str]) -> str:
    groups = ["eight hundred" if group == "800" else digits(group) for group in re.findall(r"\d+", match[0])]
    return ("plus " if match[0].startswith("+") else "") + ", ".join(groups)


def _date(month: int, day: int, in_year: str) -> str:
    return f"{_MONTHS[month - 1]} {ordinal(day)}, {year(int(in_year))}"


def _numeric_date(match: re.Match[str]) -> str:
    first, second = int(match[1]), int(match[3])
    month, day = sorted((first, second))
    if 1 <= month <= 12 and (12 < day <= 31 or day == month):
        return _date(month, day, match[4])
    # 3/4/2025 is in March or in April, depending on the writer: say what is written.
    return f"{cardinal(first)}, {cardinal(second)}, {year(int(match[4]))}"


def _time(match: re.Match[str]) -> str:
    hour, minute, second, half = int(match[1]), int(match[2] or 0), int(match[3] or 0), match[4]
    words = [cardinal(hour)]
    if minute:
        words.append(pair(minute))
    elif not half:
        words.append("o'clock" if 1 <= hour <= 12 else "hundred")
    if second:
        words.append(f"and {cardinal(second)} second{'s' * (second != 1)}")
    if half:
        words.append(f"{half.upper()}M")
    return " ".join(words)


def _scaled(amount: str, scale: str | None) -> str:
    return f"{number(amount)} {_SCALES.get(scale.lower(), scale.strip())}" if scale else number(amount)


def _money(sign: str, amount: str, scale: str | None) -> str:
    one, several, hundredth, hundredths = _CURRENCIES[_CURRENCY_CODES.get(sign, sign)]
    whole, _, fraction = amount.partition(".")
    if scale or len(fraction) not in (0, 2):
        return f" {_scaled(amount, scale)} {several} "
    cents = int(fraction or 0)
    parts = []
    if whole.strip("0") or not cents:
        parts.append(f"{number(whole or '0')} {one if whole == '1' else several}")
    if cents:
        parts.append(f"{cardinal(cents)} {hundredth if cents == 1 else hundredths}")
    return f" {' and '.join(parts)} "


def _measure(match: re.Match[str]) -> str:
    unit = _UNITS[match[2]]
    unit = unit.replace("*", "").replace("feet", "foot") if match[1] == "1" else unit.replace("*", "s")
    return f" {number(match[1])} {unit}"


def _fraction(match: re.Match[str]) -> str:
    whole, above, below = match[1], int(match[2]), int(match[3])
    if above >= below:
        return match[0]
    part = {2: "half", 4: "quarter"}.get(below) or ordinal(below)
    if whole and above == 1:
        return f"{whole} and {'an' if below == 8 else 'a'} {part}"
    return f"{whole + ' and ' if whole else ''}{cardinal(above)} {part}{'s' * (above > 1)}"


def _decade(match: re.Match[str]) -> str:
    return re.sub("y$", "ie", year(int(match[1]))) + "s"


def _plain(match: re.Match[str]) -> str:
    text = match[0]
    before, after = match.string[: match.start()][-1:], match.string[match.end() :][:1]
    if re.fullmatch("[A-Za-z][1-5]", before + text) and not after.isalnum():
        return text  # pinyin with its tone, as in XUAN4, which some models take as a pronunciation
    if re.fullmatch(r"1[1-9]\d\d|20\d\d", text):
        words = year(int(text))
    elif re.fullmatch(r"\d{7,}", text) and not text.endswith("000"):
        words = digits(text)  # a quantity this large would be written with commas
    else:
        words = number(text)
    return " " * before.isalnum() + words + " " * after.isalnum()


_RULES = Rules(
    (f"(\\d)? ?([{''.join(_VULGAR_FRACTIONS)}])", lambda m: f"{m[1] or ''} {_VULGAR_FRACTIONS[m[2]]}"),
    (
        r"(?<![\w+])\+\d{1,3}(?:[ .-]?\(\d{1,4}\) ?\d{2,4})?(?:[ .-]\d{1,8}){2,5}\b|(?<![\w+])\+\d{8,15}\b",
        _phone,
    ),
    (r"(?<![\w.-])(?:1[ .-])?(?:\(\d{3}\) ?|\d{3}[ .-])\d{3}[ .-]\d{4}\b(?!-\d)", _phone),
    (
        rf"(?<![\w.-])(?<!{_SIGN})(?!\d\d0-\d\d\d0)\d{{3}}-\d{{4}}\b(?!-\d)"
        rf"|\b0\d{{2,4}}(?: \d{{3,6}}){{1,2}}\b",
        _phone,
    ),
    (r"\b([Cc]all|[Dd]ial) (911|999|112|988)\b", lambda m: f"{m[1]} {digits(m[2])}"),
    (
        r"\b(\d{4})([-/])(0[1-9]|1[0-2])\2(0[1-9]|[12]\d|3[01])(?:\b|(T)(?=\d))",
        lambda m: _date(int(m[3]), int(m[4]), m[1]) + (" at " if m[5] else ""),
    ),
    (r"\b(\d\d?)([-/.])(\d\d?)\2(\d{4}|(?<=/)\d\d)\b", _numeric_date),
    (r"(?<=\d),(?=\d\d ?(?:€|EUR))", "."),
    (r"(€ ?\d+),(?=\d\d\b)", r"\1."),
    (r"\b\d+(?:-\d+){2,}\b|\b\d{4}(?: \d{4}){3}\b", _phone),
    (
        rf"\b({_MONTH}) {_DAY}(?: ?[-–] ?{_DAY})?\b(?![:.,]\d)",
        lambda m: f"{_MONTH_BY_START[m[1][:3]]} " + " to ".join(ordinal(int(d)) for d in m.groups()[1:] if d),
    ),
    (
        rf"\b(?:([Tt]he) )?{_DAY} (?:of )?({_MONTH})(?![a-z])",
        lambda m: f"{m[1] or 'the'} {ordinal(int(m[2]))} of {_MONTH_BY_START[m[3][:3]]}",
    ),
    (rf"\b({_MONTH})(?= \d{{4}}\b)", lambda m: _MONTH_BY_START[m[1][:3]]),
    (
        rf"({_SIGN})({_NUMBER}) ?[-–] ?\1?({_NUMBER})({_SCALE})?",
        lambda m: f"{number(m[2])} to {m[1]}{m[3]}{m[4] or ''}",
    ),
    (rf"(?:(?<=[\d%])|(?<=\d[ap]m)|(?<=\d [AaPp][Mm]))(?:-| ?– ?)(?={_SIGN}?\d)", " to "),
    (rf"(?<![\w)])[-−](?={_SIGN}?\.?\d)|(?<=\d )−(?= \d)|(?<=\d )-(?= [\d.]+ ?=)", " minus "),
    (rf"(?<![\d:])([01]?\d|2[0-3]):([0-5]\d)(?::([0-5]\d))?(?!\d)(?:{_HALF_DAY})?", _time),
    (rf"(?<![\d.])(1[0-2]|0?[1-9])(?:\.([0-5]\d))?(){_HALF_DAY}", _time),
    (r"(?<=\d):(?=\d)", " to "),
    (
        rf"(?:\bUS(?=\$))?({_SIGN}|\b(?:{_CODE})) ?({_NUMBER})({_SCALE})?(?: (?:dollars|USD)\b)?",
        lambda m: _money(m[1], m[2], m[3]).rstrip(),
    ),
    (rf"({_NUMBER})({_SCALE})? ?({_SIGN}|(?:{_CODE})\b)", lambda m: _money(m[3], m[1], m[2])),
    (r"\b24/7\b", "twenty-four seven"),
    (r"(?<![\d/.])(?:(\d+) )?([1-9])/([2-68])(?![\d/])", _fraction),
    (r"(?<=\d)/(?=(?:5|10|100)\b)", " out of "),
    (r"\d+(?:\.\d+){2,}", lambda m: " " + " point ".join(map(number, m[0].split(".")))),
    (rf"({_NUMBER}) ?({_UNIT})(?![^\W_])", _measure),
    (r"\b401\(?[kK]\b\)?", "four oh one K"),
    (rf"\b({_NUMBER})(k|M|bn)\b", lambda m: _scaled(m[1], m[2])),
    (r"(?<=\d) ?x ?(?=\d)", " by "),
    (r"(?<=\d)x\b", " times"),
    (r"\b(\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(?:st|nd|rd|th)\b", lambda m: ordinal(int(m[1].replace(",", "")))),
    (r"['’]?\b((?:1\d|20)?\d0)['’]?s\b", _decade),
    (r"(?:#|№ ?|\b[Nn]o\. ?)(?=\d)", "number "),
    (_NUMBER, _plain),
)


def read_quantities(text: str) -> str:
    return _RULES.apply(text) if re.search(f"[\\d{''.join(_VULGAR_FRACTIONS)}]", text) else text
