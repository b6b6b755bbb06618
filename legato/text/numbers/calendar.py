"""Dates, weekdays and times of day."""

import re

from legato.text.numbers.grammar import ENDS, LETTER, STARTS, Grammar, follows
from legato.text.numbers.units import Units
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of

_YEAR = r"[12]\d{3}"


def add_classes(classes: Classes, grammar: Grammar, units: Units) -> None:
    calendar, marks = _Calendar(grammar, units), any_of(grammar.hour_marks)
    letters = any_of(mark for mark in grammar.hour_marks.split() if len(mark) == 1)
    after_year = rf"(?: ?{grammar.year_mark}(?!{LETTER}))?"
    for pattern, reading in (
        (
            rf"(?P<year>{_YEAR})(?P<mark>[-/.])(?P<month>\d\d?)(?P=mark)(?P<day>\d\d?){ENDS}(?!-\d\d?(?!\d))",
            calendar.year_first,
        ),
        (
            rf"(\d\d?)([-/.])(\d\d?)\2(?P<year>{_YEAR}|\d\d)(?!\2\d(?!\d?\2)){after_year}(?![,:]?\d|{LETTER})",
            calendar.in_digits,
        ),
        (
            rf"(?P<earlier>(?:\d\d?[-–/]){{0,4}})(?P<day>\d\d?)(?:\.|\.?[º°]|er)? (?:de )?"
            rf"(?P<month>(?i:{any_of(calendar.months)}))(?!{LETTER})"
            rf"(?: (?:de )?(?P<year>{_YEAR}){ENDS}{after_year})?",
            calendar.with_month,
        ),
        (
            rf"(?P<hour>[012]?\d)"
            rf"(?:(?P<mark>[:：.]| ?{letters} ?)(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d))?)?"
            rf"(?P<suffix> ?{marks}(?!{LETTER}))?(?: ?(?P<half>(?i:[ap]\.? ?m\b\.?)))?{ENDS}",
            calendar.time,
        ),
        (rf"(?P<year>(?:19|20)\d\d)-(?P<month>0[1-9]|1[0-2]){ENDS}(?!-\d)", calendar.year_and_month),
        (rf"(\d\d?)([/.])(\d\d?)(?P<dot>\.(?!\d))?{ENDS}", calendar.without_year),
    ):
        classes.on(r"\d", STARTS + pattern)(reading)
    weekday = f"((?i:{any_of(calendar.weekdays)}))"
    first = "".join({name[0] + name[0].upper() for name in calendar.weekdays})
    if grammar.reads_weekdays:
        classes.on(first, rf"{weekday} ?[-–] ?{weekday}(?!{LETTER})")(calendar.weekday_range)


def _by_name(names: dict[str, dict[int, str]]) -> dict[str, int]:
    """From CLDR's names of months or weekdays. A short one may have a dot or not."""
    table = {name.lower(): number for number, name in names["wide"].items()}
    for number, name in names["abbreviated"].items():
        for short in {name.lower().removesuffix("."), names["wide"][number][:3].lower()} - table.keys():
            table |= {short: number, f"{short}.": number}
    return table


class _Calendar:
    def __init__(self, grammar: Grammar, units: Units) -> None:
        self._grammar, self._units, locale = grammar, units, grammar.locale
        self.months, self.weekdays = _by_name(locale.months["format"]), _by_name(locale.days["format"])
        self._full_months = {name.lower() for name in locale.months["format"]["wide"].values()}
        short = locale.date_formats["short"].pattern
        self._month_leads, self._writes_dots = short.startswith("M"), "." in short

    def year_first(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        return self._date(stretch, match, int(match["day"]), int(match["month"]), match["year"])

    def year_and_month(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        grammar, year, month = self._grammar, int(match["year"]), int(match["month"])
        if month == (year + 1) % 100:  # a season, such as 2011-12
            return None
        name = grammar.locale.months["stand-alone"]["wide"][month]
        return Token(Kind.DATE, grammar.with_year.format(name, grammar.year(year)))

    def in_digits(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        """With a short year it must not look like a version, as `1.2.10` does."""
        looks_like_date = len(match["year"]) == 4 or match[2] == "/" or len(match[1] + match[3]) == 4
        if not (looks_like_date or self._before(stretch, match) in self._grammar.before_dates):
            return None
        if len(match["year"]) == 2 and follows(self._grammar.phones, stretch, match.start()):
            return None
        day, month = int(match[1]), int(match[3])
        if month > 12 or (self._month_leads and day <= 12):
            day, month = month, day
        return self._date(stretch, match, day, month, match["year"])

    def without_year(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        grammar, after = self._grammar, stretch.word_after(match)
        # `22.04` alone may be a version or a price.
        is_marked = match[2] == "/" or match[1][0] == "0" or (match["dot"] and self._writes_dots)
        is_padded = len(match[1] + match[3]) == 4 and "0" in (match[1][0], match[3][0]) and is_marked
        is_announced = self._before(stretch, match) in grammar.before_dates and (
            len(match[3]) == 2 or match["dot"]
        )
        if (
            not (is_padded or is_announced or (match["dot"] and self._follows_a_weekday(stretch, match)))
            or self._units.at(stretch.text, match.end())
            or (not match["dot"] and grammar.counts(2, after))
        ):
            return None
        token = self._date(stretch, match, int(match[1]), int(match[3]), None)
        if token and match["dot"] and match[2] != ".":
            token.end = match.start("dot")
        return token

    def _follows_a_weekday(self, stretch: Stretch, match: re.Match[str]) -> bool:
        """As in `Fr., 14.3.`, in a language that writes dates with dots."""
        last = stretch.before(match).rstrip(", ").rpartition(" ")[2]
        return self._writes_dots and last.lower() in self.weekdays

    def with_month(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        """A short name with no dot and no year may be another word, as the Portuguese `dez` is."""
        name = match["month"].lower()
        if name not in self.months or not (name in self._full_months or name.endswith(".") or match["year"]):
            return None
        token = self._date(stretch, match, int(match["day"]), self.months[name], match["year"])
        if token and match["earlier"]:
            grammar, before = self._grammar, self._before(stretch, match)
            days = [grammar.day(int(day), before) for day in re.findall(r"\d+", match["earlier"])]
            is_range = len(days) == 1 and "/" not in match["earlier"]
            token.words = (
                grammar.range(days[0], token.words, before) if is_range else ", ".join([*days, token.words])
            )
        return token

    def _date(
        self, stretch: Stretch, match: re.Match[str], day: int, month: int, year: str | None
    ) -> Token | None:
        if not (1 <= day <= 31 and 1 <= month <= 12):
            return None
        number = None if year is None else int(year) + 2000 * year.startswith("0")
        return Token(Kind.DATE, self._grammar.date(day, month, number, self._before(stretch, match)))

    def weekday_range(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        grammar, days = self._grammar, [self.weekdays.get(name.lower()) for name in match.groups()]
        if None in days:
            return None
        first, last = (grammar.locale.days["format"]["wide"][day] for day in days)
        return Token(Kind.WEEKDAY, grammar.join(first, grammar.to, last))

    def time(self, stretch: Stretch, match: re.Match[str]) -> Token | None:
        if match[0].isdecimal():
            return None
        grammar, before = self._grammar, self._before(stretch, match)
        hour, minute, second = (int(match[field] or 0) for field in ("hour", "minute", "second"))
        if hour > 24 or not self._is_time(stretch, match, before):
            return None
        count, unit = self._units.count, self._units.at(stretch.text, match.end())
        symbol = self._units.measures.get(unit["unit"]) if unit else None
        has_colon = match["mark"] in (":", "：")
        if unit and symbol in ("h", "min") and match["minute"] and not match["suffix"]:
            larger, smaller = ("min", "s") if symbol == "min" and has_colon and not second else ("h", "min")
            parts = (
                count(hour, larger, before),
                count(minute, smaller) * (minute > 0),
                count(second, "s") * (second > 0),
            )
            return Token(Kind.MEASURE, grammar.join(*parts), end=unit.end())
        if unit and not (has_colon or match["suffix"]):
            return None
        hours = count(hour, "h", before)
        words = grammar.time(hour, 0 if second else minute, hours, before)
        if grammar.clock[0] == "{hour}" and (second or (match["suffix"] and not minute and hour > 1)):
            words = hours
        if second:
            words = grammar.join(words, count(minute, grammar.clock_minutes), count(second, "s"))
        if half := match["half"]:
            words = grammar.join(words, grammar.time_of_day(hour % 12 + 12 * (half[0] in "pP")) or half)
        return Token(Kind.TIME, words)

    def _is_time(self, stretch: Stretch, match: re.Match[str], before: str) -> bool:
        grammar = self._grammar
        if not match["minute"]:
            is_hour = (
                before in grammar.before_times or match["hour"][0] == "0" or stretch.last_kind(2) is Kind.TIME
            )
            is_spaced = " " in match[0] or match[0].endswith(("m", "m."))
            return bool(
                (match["suffix"] and is_hour) or (match["half"] and is_spaced and grammar.time_of_day(0))
            )
        if match["suffix"] or match["half"]:
            return True
        if match["mark"] == ".":
            starts_range = re.match(
                r" ?(?:[-–]|\w+ ) ?\d\d?\.\d\d ?" + any_of(grammar.hour_marks), stretch.after(match)
            )
            is_announced = before in grammar.before_times or stretch.last_kind(2) is Kind.TIME or starts_range
            return bool(is_announced)
        return (
            match["hour"][0] == "0"
            or before in grammar.before_times
            or not follows(grammar.scores, stretch, match.start())
        )

    def _before(self, stretch: Stretch, match: re.Match[str]) -> str:
        return self._grammar.around(stretch, *match.span()).before
