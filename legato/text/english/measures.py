"""Numbers with units. The symbols and names of units are CLDR's, with the spellings that people also use."""

import re
from typing import NamedTuple

from babel import Locale
from babel.units import format_unit

from legato.text.english.context import describes_a_noun, is_arithmetic
from legato.text.english.numerals import (
    FRACTION,
    NUMBER,
    SCALE,
    cardinal,
    fraction,
    fraction_as_adjective,
    number,
    value_of,
)
from legato.text.plain import VULGAR
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import UNFINISHING, any_of, word_set, word_table

CLASSES = Classes()


class _Unit(NamedTuple):
    one: str
    several: str


def _from_cldr() -> dict[str, _Unit]:
    units: dict[str, _Unit] = {}
    for name in map(str, Locale("en").unit_display_names):
        symbol, several = (
            format_unit(2, name, length, locale="en")[1:].strip() for length in ("short", "long")
        )
        if re.fullmatch(r"[^-.\[\d]+", symbol) and symbol != several:
            units.setdefault(symbol, _Unit(format_unit(1, name, "long", locale="en")[1:].strip(), several))
    return units


def _spellings(text: str) -> dict[str, _Unit]:
    """The plural adds an s at the `*`, or follows a `|`."""
    return {
        symbol: _Unit(name.split("|")[0].replace("*", ""), name.split("|")[-1].replace("*", "s"))
        for symbol, name in word_table(text).items()
    }


# After a number these are more often something else, such as `5 in`, `4K` and `12 Elm st`.
_AMBIGUOUS = word_set(
    "in st rd ch em dec au pt pc ac CD Da mil fur fw gr c t B C F G H J K N S T A ML MP bar of light sr kat "
    "part pn bu mc tn rev Glc drdrops nights"
)
_UNITS = {
    symbol: unit
    for symbol, unit in _from_cldr().items()
    if symbol not in _AMBIGUOUS and symbol.split()[0] != "of"
}
_UNITS |= _spellings("""
    ft=foot|feet, in.=inch|inches, sq in=square inch|square inches, cu ft=cubic foot|cubic feet
    sqft=square foot|square feet, sq ft=square foot|square feet, ft2=square foot|square feet
    ¢=cent*, °=degree*, mcg=microgram*, ug=microgram*, ng=nanogram*, kgs=kilogram*, lbs=pound*, l=liter*
    ml=milliliter*, dl=deciliter*, cl=centiliter*, μL=microliter*, cc=cubic centimeter*, tbsp=tablespoon*
    tbs=tablespoon*, s=second*, secs=second*, mins=minute*, h=hour*, hrs=hour*, wk=week*, mo=month*
    mos=month*, yr=year*, yds=yard*, kms=kilometer*, m2=square meter*, km2=square kilometer*, m3=cubic meter*
    sq m=square meter*, sqm=square meter*, sq km=square kilometer*, sq yd=square yard*
    kph=kilometer* per hour, kmh=kilometer* per hour, KB=kilobyte*, KiB=kibibyte*, MiB=mebibyte*
    GiB=gibibyte*, TiB=tebibyte*, kbps=kilobit* per second, Mbps=megabit* per second
    Gbps=gigabit* per second, fps=frame* per second, rpm=revolution* per minute, bpm=beat* per minute
    wpm=word* per minute, dB=decibel*, mAh=milliamp hour*, Ah=amp hour*, Wh=watt hour*, MWh=megawatt hour*
    GWh=gigawatt hour*, kV=kilovolt*, mV=millivolt*, kΩ=kilohm*, Nm=newton meter*, mmol=millimole*
    mEq=milliequivalent*, IU=international unit*, pcs=piece*, pts=point*, psi=P S I, Cal=calorie*, doz=dozen
    pp=percentage point*, °K=kelvin
""")
_IN_ANY_CASE = {
    symbol.lower(): _UNITS[symbol]
    for symbol in word_set(
        "kg km cm mph lb lbs oz ft tsp tbsp GB MB TB GHz MHz kHz kWh Mbps Gbps kbps mAh rpm"
    )
}
_HEAT = re.compile(r"(?i)\b(?:oven|bak|roast|preheat|heat|temp|high|low|fever|outside|warm|cold|hot|weather)")
_AFTER_A_LENGTH = UNFINISHING | word_set("long wide tall high deep thick apart away across x")
_IN_MILLIONS = word_set("people users views customers downloads dollars")
_RATES = word_table("d=day, y=year, m=meter, ea=each, pp=person, sq=square")
_PERIODS = word_set(
    "second minute hour day night week month year person user seat unit gallon mile pound liter"
)

_UNIT = (
    rf"(?P<unit>[°º˚] ?[CFcf]|[º˚]|(?:sq|cu|fl)\. ?[a-z]{{1,2}}|{any_of(_UNITS)}"
    rf"|(?i:{any_of(_IN_ANY_CASE)}))(?![^\W_]|'[a-z])"
)


def _unit(symbol: str) -> _Unit | None:
    symbol = re.sub("[°º˚] ?(.?)", lambda degree: "°" + degree[1].upper(), re.sub(r"\. ?(?=\w)", " ", symbol))
    return _UNITS.get(symbol) or _IN_ANY_CASE.get(symbol.lower())


@CLASSES.on(
    rf"\d.{VULGAR}",
    rf"(?:(?P<fraction>{FRACTION})|(?P<number>{NUMBER}))(?P<scale> {SCALE})?(?P<gap>[ -]?){_UNIT}"
    r"(?P<dot>\.(?= [a-z(]|,))?",
)
def _measure(stretch: Stretch, match: re.Match[str]) -> Token | None:
    symbol, unit = match["unit"], _unit(match["unit"])
    if not unit or (len(symbol) == 1 and symbol.isalpha() and not _letter_is_a_unit(stretch, match)):
        return None
    describes = match["gap"] == "-" or describes_a_noun(stretch, match)  # `a 5 kg bag`
    if (pair := re.fullmatch(r"(\d{2,3})/(\d{2,3})", match["fraction"] or "")) and int(pair[1]) > int(
        pair[2]
    ):
        return Token(Kind.MEASURE, f"{number(pair[1])} over {number(pair[2])} {unit.several}")
    if match["fraction"] and describes:
        words, is_one, value = fraction_as_adjective(match["fraction"]), True, None
    elif match["fraction"]:
        words = fraction(match["fraction"])
        if " and " not in words:
            article = "an" if re.match("[aeio]|hour", unit.one) else "a"
            words = f"half {article}" if words == "one half" else f"{words} of {article}"
        is_one, value = " and " not in words, None
    else:
        words, value = number(match["number"]) + (match["scale"] or ""), value_of(match["number"])
        is_one = match["number"] == "1" and not match["scale"] and stretch.last_kind() is not Kind.DASH
    return Token(Kind.MEASURE, f"{words} {unit.one if is_one or describes else unit.several}", value)


def _letter_is_a_unit(stretch: Stretch, match: re.Match[str]) -> bool:
    if match["gap"] == "-" or is_arithmetic(stretch, match.start()):
        return False
    if match["unit"] == "m":  # `5m users`
        return stretch.word_after(match) not in _IN_MILLIONS
    return not re.match(r"-\w", stretch.after(match)) or stretch.after(match)[1].isdigit()


@CLASSES.on(r"\d", r"""(?<![\w.'"])([1-9]\d?) ?['’′] ?-?(\d\d?(?:\.\d)?)(?: ?(?:["”″]|'')|(?![\w']))""")
def _height(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.MEASURE, f"{cardinal(int(match[1]))} foot {number(match[2])}")


@CLASSES.on(
    rf"\d{VULGAR}",
    rf"""(?:({FRACTION})|({NUMBER}))(["”″]|''|['’′](?!\w)|in\b"""
    r"""| in(?= (?:long|wide|tall|high|deep|thick|[x×] )))""",
)
def _feet_or_inches(stretch: Stretch, match: re.Match[str]) -> Token | None:
    before, mark = stretch.before(match), match[3]
    closes_quote = {'"': before.count('"') % 2, "”": before.rfind("“") > before.rfind("”")}.get(mark)
    if mark == '"' and re.search(r'\d"[^"]*\Z', before):
        closes_quote = False
    if closes_quote or (mark in "'’" and re.search(r"(?<!\w)['‘]", before)):
        return None
    following = stretch.word_after(match)
    describes = following and following not in _AFTER_A_LENGTH
    unit = _UNITS["ft" if mark in "'’′" else "in."]
    is_one = match[2] == "1" or (match[1] and " and " not in fraction(match[1])) or describes
    return Token(
        Kind.MEASURE,
        f"{fraction(match[1]) if match[1] else number(match[2])} {unit.one if is_one else unit.several}",
    )


@CLASSES.on(r"\d", r"(\d{1,3}) ?([CF])(?![\w#+'-])")
def _temperature(stretch: Stretch, match: re.Match[str]) -> Token | None:
    if not _HEAT.search(stretch.text, stretch.start):
        return None
    unit = _UNITS[f"°{match[2]}"]
    return Token(Kind.MEASURE, f"{number(match[1])} {unit.several}", int(match[1]))


@CLASSES.on(r"\d", r"(?:(?<=ft )|(?<=ft\. )|(?<=feet ))(\d\d?) in\b")
def _inches_after_feet(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.MEASURE, f"{number(match[1])} {'inch' if match[1] == '1' else 'inches'}")


@CLASSES.on("/", rf"/ ?(?:(?P<count>\d+) ?)?(?:{_UNIT}|(?P<word>[A-Za-z]+\b))")
def _rate(stretch: Stretch, match: re.Match[str]) -> Token | None:
    last, word = stretch.last_kind(), match["word"]
    unit = _unit(match["unit"]) if match["unit"] else None
    name = unit.one if unit else _RATES.get(word, word)
    follows_amount = last in (Kind.MONEY, Kind.MEASURE) or (last is Kind.NUMBER and not match["count"])
    if match["count"]:
        if not (follows_amount and unit and int(match["count"][:6]) % 100 == 0):
            return None
        name = f"{number(match['count'])} {unit.several}"
    elif (
        not name
        or not (follows_amount or (name in _PERIODS and stretch.word_before(match).endswith("s")))
        or (last is Kind.NUMBER and not unit and name not in _PERIODS)
    ):
        return None
    if last is Kind.MONEY and match["unit"] == "m":
        name = "month"
    return Token(Kind.MEASURE if last is not Kind.MONEY else last, name if name == "each" else f"per {name}")


@CLASSES.on(
    "A-Za-z°º",
    r"(?<!\w)(?P<unit>[°º][CF]|sq\.? ?(?:ft|mi|km)"
    rf"|{any_of('tsp tbsp Tbsp lbs kg mg mcg km mph kWh km/h m/s hrs mins oz')})(?![^\W_])",
)
def _unit_alone(stretch: Stretch, match: re.Match[str]) -> Token | None:
    if not (unit := _unit(match["unit"])):
        return None
    is_one = stretch.word_before(match).lower() in ("a", "an", "one", "per", "each", "every", "half")
    return Token(Kind.WORD, unit.one if is_one else unit.several)
