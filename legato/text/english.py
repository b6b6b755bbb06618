"""Spells out English as it is read aloud: addresses on the web, abbreviations, quantities and symbols."""

import re

from legato.text.quantities import read_quantities
from legato.text.rules import Rules

_TITLES = {
    **{"Mr": "Mister", "Mrs": "Missus", "Ms": "Miz", "Dr": "Doctor", "Prof": "Professor", "St": "Saint"},
    **{"Mt": "Mount", "Rev": "Reverend", "Capt": "Captain", "Lt": "Lieutenant", "Sgt": "Sergeant"},
    **{"Col": "Colonel", "Gen": "General", "Gov": "Governor", "Sen": "Senator", "Rep": "Representative"},
}
_STREETS = {"St": "Street", "Dr": "Drive", "Ave": "Avenue", "Blvd": "Boulevard", "Rd": "Road"}
_ABBREVIATIONS = {
    **{"e.g": "for example", "i.e": "that is", "etc": "et cetera", "vs": "versus", "cf": "compare"},
    **{"approx": "approximately", "dept": "department", "jr": "Junior", "sr": "Senior"},
    **{"inc": "Incorporated", "ltd": "Limited", "corp": "Corporation"},
}
_BEFORE_NUMBERS = {"fig": "figure", "vol": "volume", "ch": "chapter", "pp": "pages", "ext": "extension"}
_SYMBOLS = {
    **{"&": "and", "@": "at", "%": "percent", "+": "plus", "=": "equals", "×": "times", "÷": "divided by"},
    **{"±": "plus or minus", "≈": "about", "≠": "is not", "!=": "is not", "==": "equals", "°": "degrees"},
    **{"<=": "at most", "≤": "at most", ">=": "at least", "≥": "at least", "→": "to", "->": "to", "=>": "to"},
    **{"²": "squared", "³": "cubed", "©": "copyright", "§": "section"},
}
_IN_ADDRESSES = {
    ".": " dot ",
    "/": " slash ",
    "@": " at ",
    "-": " dash ",
    "_": " underscore ",
    ":": " colon ",
}
_PERIODS = {"mo": "month", "yr": "year", "hr": "hour", "wk": "week"}
_ENDINGS = "com|org|net|edu|gov|io|ai|dev|app|co|uk|de|js|py|md|txt|json|yaml|pdf|csv|html"


def _address(match: re.Match[str]) -> str:
    """People leave out the scheme, the `www` and the query."""
    address = re.sub(r"^(?:https?://)?(?:www\.)?|/?(?:[?#].*)?$", "", match[0])
    return "".join(_IN_ADDRESSES.get(char, char) for char in address)


def _keeping_full_stop(words: str, match: re.Match[str]) -> str:
    return words if match.string[match.end() :].strip() else words + "."


_WORDS = Rules(
    (r"\b(?:https?://|www\.)[^\s<>\"]*[^\s<>\"'.,;:!?)\]]", _address),
    (r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+", _address),
    (rf"(?<![\w.-])(?:[\w-]+\.)+(?:{_ENDINGS})\b(?:/[\w/-]*)?", _address),
    (
        rf"(\d\w* (?:[A-Z]\w+ ){{0,3}})({'|'.join(_STREETS)})\.(?<!\d St\.)(?<!\d Dr\.)",
        lambda m: _keeping_full_stop(m[1] + _STREETS[m[2]], m),
    ),
    (rf"\b({'|'.join(_TITLES)})(?:\.|(?<=Mr|Dr)|(?<=Mrs)) (?=[A-Z])", lambda m: _TITLES[m[1]] + " "),
    (rf"(?<=\w )({'|'.join(_STREETS)})\.", lambda m: _keeping_full_stop(_STREETS[m[1]], m)),
    (
        rf"(?ai)\b({'|'.join(map(re.escape, _ABBREVIATIONS))})(?:\.|(?<=vs)(?= ))",
        lambda m: _keeping_full_stop(_ABBREVIATIONS[m[1].lower()], m),
    ),
    (rf"(?ai)\b({'|'.join(_BEFORE_NUMBERS)})\. ?(?=\d)", lambda m: _BEFORE_NUMBERS[m[1].lower()] + " "),
    (r"\bw/(o\b)?(?![^\W\d])", lambda m: "without" if m[1] else "with "),
    (
        r"(?<=\d)/(mo|yr|hr|wk|month|year|hour|week|day|night|person|user|kg|lb)\b",
        lambda m: f" per {_PERIODS.get(m[1], m[1])}",
    ),
    (r"~ ?(?=[$€£]?\d)", "about "),
    (r"<(?= ?[$€£]?\d)|(?<= )<(?= )", " less than "),
    (r"(?<![-=])>(?= ?[$€£]?\d)|(?<= )>(?= )", " greater than "),
    (r"(?<=\w)\^(?=-?\d)", " to the power of "),
    (r"\b([CF])#", r"\1 sharp"),
)

_LEFT_OVER = Rules(
    ("|".join(map(re.escape, sorted(_SYMBOLS, key=len, reverse=True))), lambda m: f" {_SYMBOLS[m[0]]} "),
    (r"[/<>~]", " "),
)


def spell_out(text: str) -> str:
    return _LEFT_OVER.apply(read_quantities(_WORDS.apply(text)))
