"""Two numbers with a slash between them that are no fraction: a score, a split, a blood pressure."""

import math
import re

from legato.text.english.context import counts_something, is_arithmetic, sentence_before
from legato.text.english.numerals import NUMBER, number, value_of, year
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import word_set

CLASSES = Classes()

_SCORE = re.compile(r"(?i)\b(?:scor|rat(?:e|ing)|grade|got|g[ai]ve|mark|pain|review|stars|passed|correct)")
_PRESSURE = re.compile(r"(?i)\b(?:pressure|bp|mm ?hg|systolic|hypertension)\b")
_SIGHT = re.compile(r"(?i)\b(?:vision|\w*sight|eyes?|acuity|glasses|blind\w*)\b")
_CRICKET = re.compile(
    r"(?i)\b(?:overs|wickets?|innings|runs|cricket|declared|batt(?:ed|ing)|chas(?:ed?|ing))\b"
)
_BEFORE_TOTALS = word_set("were are on reached posted made finished")
_PLACE_IN_A_SERIES = word_set("page step part slide question episode day round item")


@CLASSES.on(r"\d", r"(?<![\d/])(\d?[05])/(\d?[05])/(\d?[05])(?![\w/])")
def _three_way_split(stretch: Stretch, match: re.Match[str]) -> Token | None:
    is_split = sum(map(int, match.groups())) == 100
    return Token(Kind.WORD, " ".join(map(number, match.groups()))) if is_split else None


@CLASSES.on(r"\d", rf"(?<![\d/])({NUMBER})/(\d{{1,9}})(?![\d/]|\.\d|(?i:st|nd|rd|th))")
def _two_numbers(stretch: Stretch, match: re.Match[str]) -> Token | None:
    if re.fullmatch(r"(19|20)\d\d/((19|20)?\d\d)", match[0]):
        return Token(Kind.YEAR, f"{year(int(match[1]))} to {year(int(match[2]))}")
    joint = _joint(stretch, match, value_of(match[1]), int(match[2]))
    return Token(Kind.NUMBER, f"{number(match[1])}{joint}{number(match[2])}") if joint else None


def _joint(stretch: Stretch, match: re.Match[str], above: float, below: int) -> str | None:
    """What is said for the slash. None if the two are a fraction."""
    is_whole, following = match[1].isdecimal() and len(match[1]) < 5, stretch.word_after(match)
    before, lead = sentence_before(stretch, match), stretch.word_before(match).lower()
    sentence = before + stretch.after(match)
    if above > below > 20 and _PRESSURE.search(sentence):
        return " over "
    if above in (6, 20) and below >= 5 and _SIGHT.search(sentence):
        return " "
    is_split = above + below == 100 and below % 5 == 0 and following != "of"
    if is_arithmetic(stretch, match.start()) and not (is_split and following):
        return None if is_whole and above < below <= 100 else " over "
    if lead in _PLACE_IN_A_SERIES:
        return " of "
    if above <= below and (_SCORE.search(before) or following == "stars") and following != "of":
        return " out of "
    if is_split or match[0] == "20/20":
        return " "
    if above > 20 and below <= 10 and (_CRICKET.search(sentence) or (above > 50 and lead in _BEFORE_TOTALS)):
        return " for "
    if above > below:
        return " over "
    if "." in match[1] or above == below or (below in (10, 100) and following not in ("of", "inch")):
        return " out of "
    if is_whole and below > 16 and math.gcd(int(above), below) > 1:  # a fraction would have been reduced
        return " out of "
    is_portion = following == "of" or counts_something(stretch, match)
    if 1 < above <= 12 < below <= 31 and below != 16 and not is_portion:
        return " "  # more likely a date than so odd a fraction
    return None if is_whole and (below <= 100 or above == 1) else " over "
