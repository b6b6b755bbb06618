"""Numbers that are names, such as a flight, a port or a tax form. People say them in pairs of digits."""

import re

from legato.text.english.context import QUANTITY, counts_something, is_arithmetic, sentence_before
from legato.text.english.numerals import digits, in_pairs
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of

CLASSES = Classes()

_KINDS = any_of(
    "form schedule flight port error status http model route bus train line section rule area prop "
    "proposition chmod umask mode pid boeing airbus cessna embraer porsche peugeot fiat volvo nokia xbox"
)
_NAMED_BEFORE = re.compile(
    rf"(?i:\b{_KINDS}[s:]?|\b(?:flight|port|error|status) (?:is|was|to)|\bchmod -\w+) \Z"
    r"|\b[Pp]orts (?:\d+(?:,|,? and|,? or) ){1,4}\Z|\blocalhost:\Z"
    r"|\b(?:[A-Z]{2,5}|[A-Z]\d|\d[A-Z]) \Z"
)
_NAMED_AFTER = re.compile(
    r"(?i: (?:(?:or|and) \d{3} )?(?:errors?|status|response|redirect|form|plan|exchange"
    r"|area code|not found|forbidden|unauthori[sz]ed|bad (?:request|gateway)|internal server|too many"
    r"|service unavailable|gateway time-?out)\b)"
)
_FORM = re.compile(r"-[A-Z]{1,4}\b")
_RETURNED = re.compile(
    r"(?i)\b(?:(?:return|throw|threw|respond|fail|g[eo]t|giv|gave|see|show|hit)\w*(?: with)?) an? \Z"
)
_IN_A_LIST = re.compile(r"\d(?:, |,? (?:and|or) )\Z")
_IN_THE_AIR = re.compile(r"(?i)\bflights?\b(?: \w+){0,2} (?-i:[A-Z][a-z]+) \Z")
_DIALS = re.compile(r"(?i)\b(?:call|dial|text|ring|phone|emergenc|hotline|lifeline)")
_CALLS = ("calls", "operators", "dispatchers", "services")


@CLASSES.on(r"\d", r"(?<![\w.,$-])([1-9]\d{2,3}) ?[x×] ?([1-9]\d{2,3})(?![\d]|[.,]\d| ?[cm]?m\b| ?ft\b)")
def _resolution(stretch: Stretch, match: re.Match[str]) -> Token | None:
    around = stretch.before(match)[-24:] + "0 " + stretch.after(match)
    if re.search(r"(?i)[=?]|\b(?:equals|calculate|multiply)\b| 0 +is \d", around):
        return None
    return Token(Kind.MEASURE, f"{in_pairs(match[1])} by {in_pairs(match[2])}")


@CLASSES.on("1-9", r"(?<![\w.,$-])(?:[2-9]11|11[12]|988|999|101)(?![\w%/]|[.,:-]\d)")
def _short_code(stretch: Stretch, match: re.Match[str]) -> Token | None:
    """An emergency number. 911 needs no verb beside it."""
    before = sentence_before(stretch, match)
    is_counted = counts_something(stretch, match) and stretch.word_after(match) not in _CALLS
    if is_counted or QUANTITY.search(before) or is_arithmetic(stretch, match.start()):
        return None
    is_dialled = _DIALS.search(before + stretch.after(match)) or match[0] == "911"
    return Token(Kind.CODE, digits(match[0])) if is_dialled and not _NAMED_BEFORE.search(before) else None


@CLASSES.on("1-9", r"(?<![\w.,$€£-])[1-9]\d{2,4}(?![\w%/]|[.,:]\d|-[a-z\d])")
def _label(stretch: Stretch, match: re.Match[str]) -> Token | None:
    before, after = stretch.before(match)[-40:], stretch.after(match)
    if stretch.word_before(match).lower() in ("flight", "port") or (
        len(match[0]) == 4 and _FORM.match(after)
    ):
        is_label: object = True
    elif _NAMED_AFTER.match(after):
        # `404 errors` may be a count of errors, but hardly `1200 errors`.
        is_label = not counts_something(stretch, match) or re.fullmatch(r"[45][0-2]\d", match[0])
    else:
        is_label = (
            _NAMED_BEFORE.search(before)
            or _IN_THE_AIR.search(before)
            or (re.fullmatch(r"[2-5][0-2]\d", match[0]) and _RETURNED.search(before))
            or (_IN_A_LIST.search(before) and Kind.LABEL in (stretch.last_kind(2), stretch.last_kind(3)))
        ) and not (counts_something(stretch, match) or is_arithmetic(stretch, match.start()))
    is_year = re.fullmatch(r"(?:19|20)\d\d", match[0])  # which is said in pairs too, and may begin a range
    return Token(Kind.LABEL, in_pairs(match[0])) if is_label and not is_year else None
