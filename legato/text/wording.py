"""Puts a sentence or a clause into the words that the model is given."""

import enum
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from legato.text.length import UNSPACED
from legato.text.segment import Ending
from legato.text.tokens import Kind, Stretch, Token
from legato.text.vocabulary import STOPS

_PAUSES = ",;:，；：、،"
_MARKS = frozenset(_PAUSES + STOPS)
_CLOSERS = "\"'”’»)]}」』）】》"
_UNSPACED_CHAR = re.compile(f"[{UNSPACED}]")


class Role(enum.Enum):
    """What a piece of a segment is to the model."""

    SPEECH = enum.auto()
    PUNCTUATION = enum.auto()
    TAG = enum.auto()
    SPEAKER = enum.auto()


class Written(NamedTuple):
    """A range of the client's text, as it was written."""

    start: int
    end: int
    text: str


@dataclass(slots=True)
class Piece:
    """The least that a segment may be cut into: a spoken word, a mark or a tag."""

    text: str
    role: Role
    spaced: bool
    """A space comes before it."""
    token: Token | None = None
    written: list[Written] = field(default_factory=list)
    ending: Ending = Ending.CUT


_ROLES = {Kind.PUNCTUATION: Role.PUNCTUATION, Kind.TAG: Role.TAG, Kind.SPEAKER: Role.SPEAKER}


def verbatim_pieces(stretch: Stretch) -> list[Piece]:
    return [
        Piece(token.words, _ROLES.get(token.kind, Role.SPEECH), _follows_space(stretch, token), token)
        for token in stretch.tokens
        if token.words
    ]


def spoken_pieces(stretch: Stretch, *, closes: bool, pauses: bool) -> list[Piece]:
    """`closes` asks for a stop at the end, and `pauses` allows a comma there."""
    pieces: list[Piece] = []
    parted = paused = False
    for token in stretch.tokens:
        parted |= _follows_space(stretch, token)
        if token.kind in (Kind.SPACE, Kind.PAUSE) or not (token.words or token.kind is Kind.PUNCTUATION):
            parted, paused = True, paused or token.kind is Kind.PAUSE
        elif token.kind is Kind.PUNCTUATION and token.words and token.words[0] in _MARKS:
            _punctuate(pieces, stretch, token, parted)
            parted = paused = False
        elif (
            token.kind is Kind.PUNCTUATION and token.words in _CLOSERS and not _follows_space(stretch, token)
        ):
            pieces.append(Piece(token.words, Role.PUNCTUATION, False, token))
        else:
            if paused and _add_mark(pieces, stretch, ",", "，"):
                parted = pieces[-1].text == ","
            pieces += _split(token, parted or _must_part(stretch, pieces, token))
            parted = paused = False
    if closes:
        _add_mark(pieces, stretch, ".", "。")
    elif paused and pauses:
        _add_mark(pieces, stretch, ",", "，")
    return [piece for piece in pieces if piece.text]


def _follows_space(stretch: Stretch, token: Token) -> bool:
    return token.start > 0 and stretch.text[token.start - 1] in " \n\f"


def _must_part(stretch: Stretch, pieces: list[Piece], token: Token) -> bool:
    """Words that were one as written, such as those of `5kg`, are two as spoken."""
    if not pieces or not (last := pieces[-1].token) or token.kind in _ROLES:
        return False
    as_written = stretch.text[last.start : token.end] == last.words + token.words
    if as_written or _UNSPACED_CHAR.match(token.words) or _UNSPACED_CHAR.match(pieces[-1].text):
        return False
    if pieces[-1].role is Role.PUNCTUATION:
        return pieces[-1].text in ",;:!?."
    is_own = any(part.kind is Kind.GIVEN and not part.words.startswith("[[") for part in (last, token))
    return pieces[-1].role is Role.SPEECH and not is_own


def _split(token: Token, spaced: bool) -> Iterator[Piece]:
    role = _ROLES.get(token.kind, Role.SPEECH)
    whole = role is not Role.SPEECH or token.kind is Kind.GIVEN
    for text in [token.words] if whole else token.words.split():
        yield Piece(text, role, spaced, token)
        spaced = True


def _last_mark(pieces: list[Piece]) -> str | None:
    """The last character that is no closing quote or tag. None if nothing has been said."""
    if not any(piece.role is Role.SPEECH for piece in pieces):
        return None
    said = (
        piece.text.rstrip(_CLOSERS) or piece.text * (piece.role is Role.SPEECH)
        for piece in reversed(pieces)
        if piece.role is not Role.TAG
    )
    return next(text[-1] for text in said if text)


def _add_mark(pieces: list[Piece], stretch: Stretch, latin: str, cjk: str) -> bool:
    last = _last_mark(pieces)
    if last is None or last in _MARKS:
        return False
    is_cjk = _UNSPACED_CHAR.match(last) and stretch.language.code != "en"
    pieces.append(Piece(cjk if is_cjk else latin, Role.PUNCTUATION, False))
    return True


def _punctuate(pieces: list[Piece], stretch: Stretch, token: Token, parted: bool) -> None:
    """No mark opens a segment or doubles another, as when the words between them were markup."""
    if _last_mark(pieces) is None and not any(piece.role is Role.TAG for piece in pieces):
        return
    last = pieces[-1]
    if last.role is Role.PUNCTUATION and last.text in _PAUSES:
        if parted or not stretch.needs.keeps_punctuation:
            pieces.pop()
    elif last.text and last.text[-1] in STOPS and token.words == ".":
        return
    leads_a_word = parted and token.words == "." and stretch.text[token.end : token.end + 1].isalnum()
    pieces.append(Piece(token.words, Role.PUNCTUATION, leads_a_word, token))
