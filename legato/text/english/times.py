"""Times of day, and what is written like them."""

import re

from legato.text.english.numerals import cardinal, number, pair
from legato.text.tokens import Classes, Kind, Stretch, Token

CLASSES = Classes()

_BEFORE_TIMES = ("at", "by", "until", "since", "before", "from", "to")
_HALF_DAY = r" ?(?P<half>[AaPp])(?:[Mm]\b|\. ?[Mm]\b\.?)"


@CLASSES.on(
    r"\d",
    r"(?<![\d:])(\d\d?):([0-5]\d)(?: ?min(?=/))?"
    r"(?=(?: ?/ ?| per | a )(?:\d{3} ?m|km|k|mi|mile|kilomet\w+|lap)\b| pace)",
)
def _pace(stretch: Stretch, match: re.Match[str]) -> Token:
    minutes, seconds = int(match[1]), int(match[2])
    words = f"{cardinal(minutes)} {pair(seconds)}" if seconds else _duration(minute=minutes)
    return Token(Kind.MEASURE, words)


@CLASSES.on(
    r"\d",
    r"(?<![\d:])(?P<hour>[01]?\d|2[0-4]):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d)(?:\.\d+)?)?(?!\d)"
    rf"(?:{_HALF_DAY}|(?P<utc>Z)\b)?",
)
@CLASSES.on(r"\d", rf"(?<![\d.])(?P<hour>1[0-2]|0?[1-9])(?:\.?(?P<minute>[0-5]\d))?{_HALF_DAY}")
def _time(stretch: Stretch, match: re.Match[str]) -> Token:
    fields = match.groupdict()
    hour, minute, second = (int(fields.get(name) or 0) for name in ("hour", "minute", "second"))
    is_clock = fields["half"] or fields.get("utc") or stretch.last_kind() is Kind.DATE
    if fields.get("second") and not is_clock and stretch.word_before(match).lower() not in _BEFORE_TIMES:
        return Token(Kind.TIME, _duration(hour=hour, minute=minute, second=second))
    words = [cardinal(hour)]
    if minute:
        words.append(pair(minute))
    elif not fields["half"]:
        words.append("o'clock" if 1 <= hour <= 12 else "hundred")
    if second:
        words.append(f"and {cardinal(second)} second{'s' * (second != 1)}")
    if fields["half"]:
        words.append(f"{fields['half'].upper()}M")
    return Token(Kind.TIME, " ".join(words) + " UTC" * bool(fields.get("utc")))


@CLASSES.on(
    r"\d",
    r"(?<![\w.])(?=\d+[hm] ?\d)(?:(\d{1,3})h ?)?(?:(\d\d?)(?:min|m|(?<=h\d\d)) ?)?(?:(\d\d?)s)?(?<! )\b",
)
def _compact_duration(stretch: Stretch, match: re.Match[str]) -> Token | None:
    hour, minute, second = (int(count or 0) for count in match.groups())
    is_compound = sum(count is not None for count in match.groups()) > 1
    return Token(Kind.MEASURE, _duration(hour=hour, minute=minute, second=second)) if is_compound else None


def _duration(**counts: int) -> str:
    parts = [f"{cardinal(count)} {unit}{'s' * (count != 1)}" for unit, count in counts.items() if count]
    return " and ".join(filter(None, [" ".join(parts[:-1]), *parts[-1:]])) or "zero seconds"


@CLASSES.on(r"\d", r"(?<![\d:.])(\d{1,4}(?:\.\d+)?):(\d{1,4})(?![\d:])")
def _ratio(stretch: Stretch, match: re.Match[str]) -> Token:
    is_duration = (
        len(match[1]) == len(match[2]) == 2 and int(match[2]) < 60 and int(match[1]) + int(match[2]) != 100
    )
    words = (
        f"{number(match[1])} {pair(int(match[2]))}"
        if is_duration
        else f"{number(match[1])} to {number(match[2])}"
    )
    return Token(Kind.WORD, words)
