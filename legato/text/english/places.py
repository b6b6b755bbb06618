"""Street addresses in the United States' manner, and `St.` and `Dr.` where they are titles."""

import re

from legato.text.english.context import counts_something
from legato.text.english.dates import CALENDAR_WORDS
from legato.text.english.numerals import digits, in_pairs
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of, word_set, word_table

CLASSES = Classes()

_STREETS = word_table("""
    St=Street, Dr=Drive, Ave=Avenue, Av=Avenue, Blvd=Boulevard, Rd=Road, Ln=Lane, Ct=Court, Pl=Place
    Sq=Square, Hwy=Highway, Pkwy=Parkway, Expy=Expressway, Fwy=Freeway, Ter=Terrace, Cir=Circle, Trl=Trail
    Cres=Crescent
""")
_DIRECTIONS = word_table(
    "N=North, S=South, E=East, W=West, NE=Northeast, NW=Northwest, SE=Southeast, SW=Southwest"
)
_UNITS = word_table("Apt=Apartment, Ste=Suite, Bldg=Building, Rm=Room, Fl=Floor, Hwy=Highway, Rte=Route")
_STATES = word_table("""
    AL=Alabama, AK=Alaska, AZ=Arizona, AR=Arkansas, CA=California, CO=Colorado, CT=Connecticut, DE=Delaware
    FL=Florida, GA=Georgia, HI=Hawaii, ID=Idaho, IL=Illinois, IN=Indiana, IA=Iowa, KS=Kansas, KY=Kentucky
    LA=Louisiana, ME=Maine, MD=Maryland, MA=Massachusetts, MI=Michigan, MN=Minnesota, MS=Mississippi
    MO=Missouri, MT=Montana, NE=Nebraska, NV=Nevada, NH=New Hampshire, NJ=New Jersey, NM=New Mexico
    NY=New York, NC=North Carolina, ND=North Dakota, OH=Ohio, OK=Oklahoma, OR=Oregon, PA=Pennsylvania
    RI=Rhode Island, SC=South Carolina, SD=South Dakota, TN=Tennessee, TX=Texas, UT=Utah, VT=Vermont
    VA=Virginia, WA=Washington, WV=West Virginia, WI=Wisconsin, WY=Wyoming, DC=DC
""")
_ALSO_WORDS = word_set("AL AR CO CT DE HI ID IN LA MA MD ME MI MS MT OH OK OR PA SC SD VA")
_SAINTS = word_set(
    "Louis Paul Peter Petersburg John James Mary Patrick George Helens Lucie Lucia Andrews Augustine Thomas "
    "Michael Joseph Francis Luke Mark Jude Anthony Nicholas Lawrence Charles Cloud Albans Pancras Moritz"
)
_NO_STREET_NAMES = CALENDAR_WORDS | word_set(
    "Mount Port Fort The Dear Thanks Doctor Professor President Director"
)
_NUMBERED_PLACES = word_set("room suite apartment apt ste rm highway hwy route interstate")
_LEADS_TO_A_STREET = word_set("on onto at down along off up near via to of from and take cross the")

_STREET = any_of(_STREETS)
_NAME = r"(?:[A-Z][\w']*\.?|\d+(?:st|nd|rd|th))"
_ENDS_IN_STREET = re.compile(
    rf"(?:\b(?P<lead>\w+) )?(?P<names>(?:\b{_NAME} ){{1,4}})(?P<street>(?i:{_STREET}))\Z"
)
_STREET_AHEAD = (
    rf"(?:{_NAME} ){{1,4}}(?:{any_of({*_STREETS, *_STREETS.values(), 'Way', 'st', 'ave', 'hwy'})})\b"
)
_HAS_STREET = re.compile(rf"\d {_STREET_AHEAD}")


def ends_in_street(text: str) -> bool:
    """`12 Elm Dr` and `on Elm Dr` do. `Ask Dr` and `on Monday Dr` do not."""
    if text.rpartition(" ")[2].title() not in _STREETS or not (found := _ENDS_IN_STREET.search(text[-64:])):
        return False
    names, lead, street = found["names"].split(), found["lead"] or "", found["street"]
    if names[-1] in _NO_STREET_NAMES or names[-1].endswith("."):
        return False
    is_numbered = lead[:1].isdigit() or names[-1][0].isdigit()
    if not street.istitle():
        return is_numbered
    return (
        is_numbered
        or street not in ("St", "Dr")
        or lead.lower() in _LEADS_TO_A_STREET
        or (names[0].lower() in _LEADS_TO_A_STREET and len(names) > 1)
    )


def continues_address(street: str, following: str) -> bool:
    is_part = (
        following in _DIRECTIONS or following in _UNITS or following in _UNITS.values() or following == "Unit"
    )
    return is_part or (street == "St" and following in _SAINTS)


@CLASSES.on("A-Za-z", rf"((?i:{_STREET}))\b\.?")
def _street(stretch: Stretch, match: re.Match[str]) -> Token | None:
    short, following = match[1].title(), stretch.word_after(match)
    is_saint = match[1] == "St" and following in _SAINTS
    if not is_saint and ends_in_street(stretch.before(match) + match[1]):
        return Token(Kind.WORD, _STREETS[short])
    if match[1] == "St" and following.istitle():
        return Token(Kind.WORD, "Saint")
    if match[1] == "St" and stretch.word_before(match).istitle():
        return Token(Kind.WORD, "Street")
    if match[1] == "Dr" or (short == "Dr" and following.istitle()):
        return Token(Kind.WORD, "Doctor")
    return None


@CLASSES.on(r"\d", rf"(?<![\w.,$])[1-9]\d{{2,4}}(?= {_STREET_AHEAD})")
def _house_number(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.CODE, in_pairs(match[0]))


@CLASSES.on(r"\d", r"(?<![\w.,$])[1-9]\d{2,3}(?![\w%]|[.,:/-]\d)")
def _room_number(stretch: Stretch, match: re.Match[str]) -> Token | None:
    is_named = stretch.word_before(match).lower() in _NUMBERED_PLACES and not counts_something(stretch, match)
    return _house_number(stretch, match) if is_named else None


@CLASSES.on("NSEW", rf"(?<!\w)({any_of(_DIRECTIONS)})\b\.?")
def _direction(stretch: Stretch, match: re.Match[str]) -> Token | None:
    before = stretch.before(match)
    leads = re.search(r"\d \Z|\b(?:on|onto) \Z", before) and re.match(
        f" {_STREET_AHEAD}", stretch.after(match)
    )
    follows = ends_in_street(before.rstrip(". ")) or re.search(r"\d ?° ?\Z", before)
    return Token(Kind.WORD, _DIRECTIONS[match[1]]) if leads or follows else None


@CLASSES.on("A-Z", rf"({any_of(_UNITS)})\b\.?(?= ?#?(?:\d|[A-Z]\d*\b))")
def _unit(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.WORD, _UNITS[match[1]])


@CLASSES.on("A-Z", rf"({any_of(_STATES)})\b(?:(,? )(\d{{5}}(?:-\d{{4}})?)\b)?")
def _state(stretch: Stretch, match: re.Match[str]) -> Token | None:
    before = stretch.before(match)
    follows_a_town = re.search(r"\b[A-Z][a-z]+,? \Z" if match[3] else r"\b[A-Z][a-z]+, \Z", before)
    if not (follows_a_town or (match[3] and (match[1] not in _ALSO_WORDS or before.endswith(", ")))):
        return None
    if match[3] and (match[1] != "ID" or before.endswith(", ")):
        return Token(Kind.CODE, _STATES[match[1]] + match[2] + ", ".join(map(digits, match[3].split("-"))))
    is_state = (
        match[1] not in _ALSO_WORDS
        or _HAS_STREET.search(before)
        or (
            re.search(r"\b(?:in|to|from|near) (?:[A-Z][a-z]+ ?){1,2}, \Z", before)
            and match[1] not in ("OK", "MD")
        )
    )
    return Token(Kind.WORD, _STATES[match[1]], end=match.end(1)) if is_state else None
