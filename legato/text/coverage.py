"""Finds the client's own words, and ties each to the pieces that read it.

Every character of the client's text belongs to one word, except spaces, tags and hidden blocks. Clients such
as Pipecat match the words against their text, and lose their place at the first character that is missing.
"""

import itertools
import re
import unicodedata
from collections import deque
from collections.abc import Iterator

from legato.text.length import UNSPACED
from legato.text.plain import Plain
from legato.text.source import Source
from legato.text.wording import Piece, Role, Written

_OPENERS = "“「『（《【"
_WORD = re.compile(rf"[{_OPENERS}]*+[{UNSPACED}][^\w\s{_OPENERS}]*|[^\s{UNSPACED}]+")
_RUN = re.compile(r"\S.{0,1000}(?<=\S)\S*", re.DOTALL)
_LONG_CHARS = 4000


def written_words(source: Source, start: int, end: int, excluded: deque[tuple[int, int]]) -> list[Written]:
    """The words between two places in the source. It uses up the `excluded` ranges that it passes."""
    words: list[Written] = []
    while excluded and excluded[0][0] < end:
        gap_start, gap_end = excluded.popleft()
        words += _words(source, start, gap_start)
        start = max(start, gap_end)
        if gap_end > end:
            excluded.appendleft((end, gap_end))
    return [*words, *_words(source, start, end)]


def _words(source: Source, start: int, end: int) -> Iterator[Written]:
    """A range far longer than a segment is mostly unspoken. For speed, all but its end comes in runs."""
    text, position = source.read(start, end) if start < end else "", 0
    while len(text) - position > _LONG_CHARS and (run := _RUN.search(text, position)):
        yield Written(start + run.start(), start + run.end(), run[0])
        position = run.end()
    for word in _WORD.finditer(text, position):
        yield Written(start + word.start(), start + word.end(), word[0])


def tie_to_source(pieces: list[Piece], words: list[Written], plain: Plain) -> None:
    """Give each spoken word the written word that it comes from.

    Where several are read as one, as in `3 May 2025`, the reading is shared out among them.
    """
    groups: list[tuple[list[Piece], int, int]] = []  # pieces, and the range of words that they read
    first = 0
    for piece in pieces:
        if piece.token is None or not (piece.role is Role.SPEECH or _is_symbol(piece)):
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


def _is_symbol(piece: Piece) -> bool:
    """A sign that is left for the model to read, such as `€`, takes time as a word does."""
    return piece.role is Role.PUNCTUATION and (
        piece.text in "%‰&@#§" or unicodedata.category(piece.text[0]).startswith("S")
    )
