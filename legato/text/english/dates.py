"""Dates, and the names of months and weekdays."""

import re

from babel.dates import get_day_names, get_month_names

from legato.text.english.context import counts_something
from legato.text.english.numerals import cardinal, ordinal, pair, plural, year
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of, word_set

CLASSES = Classes()

_MONTHS = list(get_month_names(locale="en").values())
_MONTH_NAMES = {short: month for month in _MONTHS for short in (month, month[:3])} | {"Sept": "September"}
_DAY_NAMES = {short: day for day in get_day_names(locale="en").values() for short in (day, day[:3])}
_DAY_NAMES |= {"Tues": "Tuesday", "Weds": "Wednesday", "Thur": "Thursday", "Thurs": "Thursday"}
CALENDAR_WORDS = frozenset({*_MONTH_NAMES, *_DAY_NAMES})

_ALSO_WORDS = word_set("Jan Mar Jun May March April June August Sat Sun Wed Mon")
_MONTH = rf"(?P<month>(?i:{any_of(_MONTH_NAMES)}))\b(?:(?<![a-z]{{4}})(?<!May)\.)?"
_DAY = r"(?:3[01]|[12]\d|0?[1-9])"
_TH = r"(?i:st|nd|rd|th)?"
_NAME = any_of(CALENDAR_WORDS)
_JOINT = r"\.?(?: ?[-–—/&,] ?|,? (?:and|or|to|through|thru|until) )"
_NAME_AFTER = re.compile(
    rf"(?i){_JOINT}{_NAME}\b|\.? (?-i:{_NAME})\b"
    r"|\.?[,:]? ?(?:\d|'\d\d|at \d|morning|afternoon|evening|night|closed)"
)
_NAME_BEFORE = re.compile(
    rf"(?i)(?:\b{_NAME}{_JOINT}|\b(?-i:{_NAME}) "
    r"|\b(?:in|since|until|till|early|late|mid|next|last|this|every)[ -])\Z"
)
_DAY_BEFORE = re.compile(
    r"(?i)(?:\b(?:on|by|open|closed|from|through|due|you|is|was)\W+|\d ?[ap]\.?m\.?,? )\Z"
)
_BEFORE_DATES = re.compile(
    rf"(?i)\b(?:on|by|due|until|till|before|after|since|dated?|as of|effective|starting"
    rf"|{any_of(_DAY_NAMES)})\W+\Z"
)
_BEFORE_EXPIRY = re.compile(
    r"(?i)\b(?:exp(?:ir\w+)?|valid thr\w+)\W+(?:\w+\W+){0,2}\Z"
    r"|\b(?:card|visa|mastercard|amex|passport|licen[cs]e)\b[^.]*\b(?:valid|good|runs?|lasts?|ends?)"
    r"(?: (?:until|till|to|through|thru|from|out|in)){0,2}\W+\Z"
)
_BEFORE_SECONDS = word_set("for in after every within wait of takes took")
_DAY_FIRST_REGIONS = word_set("GB IE AU NZ IN ZA")


def _month(match: re.Match[str]) -> str:
    return _MONTH_NAMES[match["month"].title()]


def _is_other_word(match: re.Match[str]) -> bool:
    """`may 5 people come` and `the 3 march on` hold no month, unless a year follows."""
    return match["month"] in ("may", "mar", "march") and not re.match(
        r",? \d{4}", match.string[match.end() :]
    )


def _year(text: str) -> str:
    return pair(int(text)).replace("oh zero", "two thousand") if len(text) == 2 else year(int(text))


def _date(month: int, day: int, in_year: str = "") -> str | None:
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return None
    return f"{_MONTHS[month - 1]} {ordinal(day)}" + (f", {_year(in_year)}" if in_year else "")


def date_in_order(text: str, order: str) -> str | None:
    """`order` is SSML's, such as `dmy`."""
    numbers = re.findall(r"\d{1,4}", text)
    order = "".join(dict.fromkeys(re.findall("[dmy]", order.lower())))
    order = order or ("ymd" if numbers and len(numbers[0]) == 4 else "mdy")[: len(numbers)]
    fields = dict(zip(order, numbers, strict=False))
    if len(order) != len(numbers) or re.search("[A-Za-z]", text) or not fields:
        return None
    if "d" in fields and "m" in fields:
        return _date(int(fields["m"]), int(fields["d"]), fields.get("y", ""))
    words = [_MONTHS[int(fields["m"]) - 1]] if 1 <= int(fields.get("m", 0)) <= 12 else []
    words += [ordinal(int(fields["d"]))] if "d" in fields else []
    return " ".join([*words, _year(fields["y"])] if "y" in fields else words)


@CLASSES.on(r"\d", r"(?<![\w.-])([12]\d{3})([-/.])(\d\d?)\2(\d\d?)(?:(T)(?=\d)|\b(?![-/.]\d))")
def _year_first(stretch: Stretch, match: re.Match[str]) -> Token | None:
    words = _date(int(match[3]), int(match[4]), match[1])
    return Token(Kind.DATE, words + " at" * bool(match[5])) if words else None


@CLASSES.on(
    r"\d",
    rf"(?<![\w./])({_DAY})([-/.])({_DAY})\2"
    rf"([12]\d{{3}}|(?<=/)\d\d|(?<=0\d[-.])\d\d|(?<=0\d[-.]\d\d[-.])\d\d)\b(?![/.]\d)",
)
def _year_last(stretch: Stretch, match: re.Match[str]) -> Token | None:
    return _in_either_order(stretch, int(match[1]), int(match[3]), match[4])


def _in_either_order(stretch: Stretch, first: int, second: int, in_year: str = "") -> Token | None:
    if first > 12 or (second <= 12 and stretch.language.region in _DAY_FIRST_REGIONS):
        words = _date(second, first, in_year)
    elif second > 12 or first == second or stretch.language.region == "US":
        words = _date(first, second, in_year)
    else:
        # 3/4/2025 is in March or in April, depending on the writer: say what is written.
        words = f"{cardinal(first)}, {cardinal(second)}" + (f", {_year(in_year)}" if in_year else "")
    return Token(Kind.DATE, words) if words else None


@CLASSES.on(r"\d", r"(?<![\w./])(\d\d?)/(\d\d?|20\d\d)\b(?![/.]\d)")
def _without_a_day_or_year(stretch: Stretch, match: re.Match[str]) -> Token | None:
    first, second, before = int(match[1]), int(match[2]), stretch.before(match)
    if 1 <= first <= 12 and (second > 2000 or (len(match[2]) == 2 and _BEFORE_EXPIRY.search(before))):
        return Token(Kind.DATE, f"{_MONTHS[first - 1]} {_year(match[2])}")
    is_small_fraction = first < second <= 8 and stretch.word_after(match)
    if not (_BEFORE_DATES.search(before) or match[1][0] == "0") or is_small_fraction or match[0] == "24/7":
        return None
    return _in_either_order(stretch, first, second)


@CLASSES.on(
    "JFMASONDjfmasond",
    rf"{_MONTH}[ -]?(?P<day>{_DAY}){_TH}"
    rf"(?:(?: ?[-–—] ?| (?P<joint>to|and|or|through) )(?P<last>{_DAY}){_TH}"
    rf"(?! ?(?i:[ap]\.?m|{any_of(_MONTH_NAMES)})\b))?"
    r"\b(?![:.,]\d|%)(?:-(?P<year>[12]\d{3})\b)?",
)
def _month_and_day(stretch: Stretch, match: re.Match[str]) -> Token | None:
    if _is_other_word(match):
        return None
    words, end = f"{_month(match)} {ordinal(int(match['day']))}", match.end()
    if match["last"] and int(match["last"]) > int(match["day"]) and not counts_something(stretch, match):
        words += f" {match['joint'] or 'to'} {ordinal(int(match['last']))}"
    elif match["last"]:
        end = match.end("day") + 2 * match.string[match.end("day")].isalpha()
    return Token(Kind.DATE, words + (f", {_year(match['year'])}" if match["year"] else ""), end=end)


@CLASSES.on(
    r"\d",
    rf"(?<![\w.:])(?P<day>{_DAY}){_TH}(?: ?[-–] ?(?P<last>{_DAY}){_TH})?(?: of |[ -]?){_MONTH}"
    r"(?! \d\d?\b(?![:.]\d| ?[ap]m))"
    r"(?:-(?P<year>\d{4}|\d\d)\b)?",
)
def _day_and_month(stretch: Stretch, match: re.Match[str]) -> Token | None:
    if _is_other_word(match):
        return None
    days = " to ".join(ordinal(int(day)) for day in (match["day"], match["last"]) if day)
    words = "the " * (stretch.word_before(match).lower() != "the") + f"{days} of {_month(match)}"
    return Token(Kind.DATE, words + (f", {_year(match['year'])}" if match["year"] else ""))


@CLASSES.on("JFMASONDTWjfmasondtw", rf"(?i)({_NAME})\b(?!'[a-z])(\.)?")
def _name(stretch: Stretch, match: re.Match[str]) -> Token | None:
    short = match[1].title()
    name = _DAY_NAMES.get(short) or _MONTH_NAMES[short]
    kind = Kind.WEEKDAY if short in _DAY_NAMES else Kind.DATE
    if name == short:
        return Token(kind, match[1], end=match.end(1))
    before, after = stretch.before(match), stretch.text[match.end(1) :]
    if short == "Sun" and stretch.word_before(match).lower() == "the":
        return None
    is_name: object
    if not match[1].istitle():
        is_name = re.match(rf"(?i){_JOINT}{_NAME}\b|\.? \d{{4}}\b", after) or re.search(
            rf"(?i)\b{_NAME}{_JOINT}\Z", before
        )
    else:
        is_name = short not in _ALSO_WORDS or _NAME_AFTER.match(after) or _NAME_BEFORE.search(before)
        is_name = is_name or (
            kind is Kind.WEEKDAY and _DAY_BEFORE.search(before) and not stretch.word_after(match).istitle()
        )
    return Token(kind, name) if is_name else None


@CLASSES.on(r"\d'’‘", r"(?<![\w.,])['’‘]?((?:1\d|20)?\d0)['’]?s\b")
def _decade(stretch: Stretch, match: re.Match[str]) -> Token | None:
    if len(match[1]) == 2 and stretch.word_before(match).lower() in _BEFORE_SECONDS:
        return None
    return Token(Kind.YEAR, plural(year(int(match[1]))) if int(match[1]) else "two thousands")


@CLASSES.on("1", r"(?<![\w.,])(10|100|1,?000)['’]?s(?= of\b)")
def _round_plural(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.WORD, plural(cardinal(int(match[1].replace(",", ""))).removeprefix("one ")))


@CLASSES.on("'’‘", r"(?<![\w'\"])['’‘](\d\d)\b(?!['’])")
def _short_year(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.YEAR, _year(match[1]))


@CLASSES.on("Q1-4", r"(?<!\w)(?:Q([1-4])\b|([1-4])Q(\d\d|\d{4})\b)")
def _quarter(stretch: Stretch, match: re.Match[str]) -> Token:
    if match[1]:
        return Token(Kind.DATE, f"Q {cardinal(int(match[1]))}")
    return Token(Kind.DATE, f"the {ordinal(int(match[2]))} quarter of {_year(match[3])}")


@CLASSES.on(r"\d", r"(?<![\w.,])([1-9]\d{2,3}) ?(BCE?|AD|CE|B\.C\b\.?|A\.D\b\.?)(?!\w)")
def _era(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.YEAR, f"{year(int(match[1]))} {'-'.join(match[2].replace('.', ''))}")
