"""Addresses on the web, mail addresses and file names."""

import re

from legato.text.english.numerals import digits, number
from legato.text.tokens import Classes, Kind, Stretch, Token
from legato.text.vocabulary import any_of, word_table

CLASSES = Classes()

_NAMES = word_table(
    ".=dot, /=slash, @=at, -=dash, _=underscore, :=colon, +=plus, &=and, ~=tilde, %=percent, \\=backslash"
)
_ENDINGS = any_of(
    "com org net edu gov mil int io ai dev app co info biz tv xyz cloud tech uk de fr es nl ca au eu ch jp "
    "cn ru br js ts py rs md txt json yaml yml toml xml pdf csv html css png jpg jpeg gif svg wav mp3 mp4 "
    "zip exe sh docx xlsx"
)
_PATH = r"""(?:/(?:[^\s<>"()\[\]\ue000-\ue005]*[\w/])?)?"""


def _address(text: str) -> Token:
    """People leave out the scheme and the `www`."""
    text = re.sub(r"^(?:https?://|mailto:)?(?:www\.)?|/$", "", text)
    return Token(Kind.WORD, " ".join(map(_part, re.findall(r"\d+|[^\W\d_]+|.", text))))


def _part(part: str) -> str:
    if part.isdecimal():
        return number(part) if len(part) < 3 or part.endswith("000") else digits(part)
    return part if part.isalpha() else _NAMES.get(part, "")


@CLASSES.on("hfw", r"""(?:(?:https?|ftp|file)://|www\.)[^\s<>"\[\]\ue000-\ue005]*[\w/]""")
@CLASSES.on("A-Za-z0-9", rf"(?<![\w.+-])(?:mailto:)?\w[\w.+&%-]{{0,63}}@[\w-]+(?:\.[\w-]+)+{_PATH}")
@CLASSES.on("A-Za-z0-9", rf"(?<![\w.-])(?:[\w-]{{1,63}}\.){{1,6}}{_ENDINGS}\b(?::\d+)?{_PATH}")
@CLASSES.on("A-Za-z", r"(?<!\w)[A-Za-z]:(?:\\[\w.-]*\w)+")
def _written_address(stretch: Stretch, match: re.Match[str]) -> Token:
    return _address(match[0])


@CLASSES.on(r"\d", r"(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?::\d{2,5})?(?!\.?\d)")
def _ip_address(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.CODE, " ".join(_NAMES.get(char) or digits(char) for char in match[0]))


@CLASSES.on(".", r"(?<=[a-z]{2})\.(?=[a-z]{2})|(?<![^\s(*])\.(?=[A-Za-z]{2})")
def _dot_in_a_name(stretch: Stretch, match: re.Match[str]) -> Token:
    return Token(Kind.WORD, "dot")
