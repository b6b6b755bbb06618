"""Puts a stretch into the words that the model is given, and ties each to the client's own."""

import enum
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from legato.text.length import UNSPACED
from legato.text.plain import BREAK, CELL, FACTOR, SAID, SPAN_END, SPEAKER, TAG, Plain
from legato.text.segment import Ending
from legato.text.source import Source
from legato.text.tokens import Kind, Stretch, Token

_PAUSES = ",;:，；：、،"
_STOPS = ".!?…。！？।؟"
_CLOSERS = "\"'”’»)]}」』）】》"
_RUN = re.compile(rf"[^ \n\f{CELL}{TAG}{SPAN_END}{SPEAKER}{BREAK}]+")
_WRITTEN_WORD = re.compile(rf"[“「『（《【]*[{UNSPACED}][^\w\s“「『（《【]*|[^\s{UNSPACED}]+")
_UNSPACED_CHAR = re.compile(f"[{UNSPACED}]")


class Role(enum.Enum):
    SPEECH = enum.auto()
    PUNCTUATION = enum.auto()
    TAG = enum.auto()
    SPEAKER = enum.auto()


class Written(NamedTuple):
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
        elif token.kind is Kind.PUNCTUATION and token.words and token.words[0] in _PAUSES + _STOPS:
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
    if last is None or last in _PAUSES + _STOPS:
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
    elif last.text[-1:] in tuple(_STOPS) and token.words == ".":
        return
    leads_a_word = parted and token.words == "." and stretch.text[token.end : token.end + 1].isalnum()
    pieces.append(Piece(token.words, Role.PUNCTUATION, leads_a_word, token))


def tie_to_source(pieces: list[Piece], stretch: Stretch, source: Source) -> None:
    """Give each spoken word the written word that it comes from.

    Where several are read as one, as in `3 May 2025`, the reading is shared out among them.
    """
    plain, words = stretch.plain, list(_written_words(stretch, source))
    groups: list[tuple[list[Piece], int, int]] = []  # pieces, and the range of words that they read
    first = 0
    for piece in pieces:
        if piece.role is not Role.SPEECH or piece.token is None:
            continue
        start, end = plain.starts[piece.token.start], plain.ends[piece.token.end - 1]
        while first < len(words) and words[first].end <= start:
            first += 1
        last = first
        while last < len(words) and words[last].start < end:
            last += 1
        if groups and first < groups[-1][2]:
            groups[-1][0].append(piece)
            groups[-1] = (groups[-1][0], groups[-1][1], max(last, groups[-1][2]))
        elif last > first:
            groups.append(([piece], first, last))
    for spoken, first, last in groups:
        _share_out(spoken, words[first:last])


def _share_out(pieces: list[Piece], words: list[Written]) -> None:
    if len(words) == 1:
        for piece in pieces:
            piece.written = words
        return
    sizes = [max(1, sum(map(str.isdigit, word.text))) for word in words]
    start = 0
    for index, (word, reached) in enumerate(zip(words, itertools.accumulate(sizes), strict=True)):
        latest = len(pieces) - (len(words) - 1 - index)  # leaves a piece for each word to come
        end = max(min(round(len(pieces) * reached / sum(sizes)), latest), start + 1)
        for piece in pieces[min(start, len(pieces) - 1) : end]:
            piece.written = [*piece.written, word]
        start = end


def _written_words(stretch: Stretch, source: Source) -> Iterator[Written]:
    reached = 0
    for run in _RUN.finditer(stretch.text, stretch.start):
        start, end = _without_markup(stretch.plain, *run.span())
        start = max(start, reached)  # the words of a formula or an alias all have the same source
        if start < end:
            reached = end
            for word in _WRITTEN_WORD.finditer(source.read(start, end)):
                yield Written(start + word.start(), start + word.end(), word[0])


def _without_markup(plain: Plain, first: int, end: int) -> tuple[int, int]:
    """The source of a run, less any punctuation that markup parts from it, as in `[guide](https://...).`"""
    last = end - 1
    if plain.ends[last] - plain.starts[first] != end - first:
        said = [
            index
            for index in range(first, end)
            if plain.text[index].isalnum() or plain.text[index] in SAID + FACTOR
        ]
        if said:
            low, high = said[0], said[-1]
            while low > first and plain.ends[low - 1] >= plain.starts[low]:
                low -= 1
            while high < last and plain.starts[high + 1] <= plain.ends[high]:
                high += 1
            first, last = low, high
    return plain.starts[first], plain.ends[last]
