"""Packs pieces into segments that fit the model, and that it can speak each on its own."""

import dataclasses
import itertools
import math
from collections import deque
from collections.abc import Iterator

from legato.contract.text import TextNeeds
from legato.text.length import fitting, weight
from legato.text.segment import Ending, Segment, SourceWord
from legato.text.vocabulary import CONJUNCTIONS
from legato.text.wording import Piece, Role, Written

MAX_BREAK_S = 10.0
"""Between two spoken segments, however many breaks ask for more."""

_STRENGTH = {Ending.CUT: 0, Ending.SENTENCE: 1, Ending.PARAGRAPH: 2}
_OPENERS = "([{“‘«¿¡「『（《【"
_MOST_UNSPOKEN_WORDS = 1000


class Packer:
    """Collects the pieces of finished sentences, and decides where each segment ends."""

    def __init__(self, needs: TextNeeds, limit: int, split: str) -> None:
        self._needs, self._split = needs, split
        self._limit = limit - max(map(len, needs.speakers), default=0)
        self._brackets = {pair.opening: pair.closing for pair in needs.descriptions if len(pair.opening) == 1}
        self._span_ends = {f"<{tag[2:]}": tag for tag in needs.tags if tag.startswith("</")}
        span_chars = sum(map(len, itertools.chain(*self._span_ends.items())))
        self._longest_word = max(self._limit - span_chars, self._limit // 4, 1)
        self.ready: deque[Segment] = deque()
        self.description = ""
        self.speaker = ""
        self.spoke = False
        """In this passage."""
        self._pieces: list[Piece] = []
        self._weight = 0
        self._in_dialogue = False
        self._spans: list[str] = []
        """Those that are open where `_pieces` begin."""
        self.unreported: deque[Written] = deque()
        """The written words that no segment has held yet. One that is not spoken goes with its neighbours."""
        self._spoken_to = 0
        self._ending: Ending | None = None
        self._break_s: float | None = None
        """These two describe the pause after the last segment."""

    @property
    def holding(self) -> bool:
        return bool(self._pieces)

    @property
    def cuts_at_clauses(self) -> bool:
        return self._split == "clause" or (self._split == "auto" and not self.spoke and not self._in_dialogue)

    def add(self, pieces: list[Piece], ending: Ending, break_s: float | None, *, goes_on: bool) -> None:
        """Take a sentence or a clause, or with `goes_on` the start of one that outgrew the limit."""
        if all(piece.role is Role.PUNCTUATION for piece in pieces):
            pieces = []
            self._join_unspoken()
        elif self.unreported:
            self._spoken_to = self.unreported[-1].end
        for piece in itertools.chain.from_iterable(map(self._fitted, pieces)):
            self._pieces.append(piece)
            self._weight += weight(piece.text) + piece.spaced
            self._in_dialogue |= piece.role is Role.SPEAKER
        if self._pieces:
            self._pieces[-1].ending = max(ending, self._pieces[-1].ending, key=_STRENGTH.__getitem__)
        while self._weight > self._limit - self._room_for_spans() and (cut := self._best_cut(goes_on)):
            self._emit(cut)
        if break_s is not None and any(piece.role in (Role.SPEECH, Role.TAG) for piece in self._pieces):
            self._emit(len(self._pieces), min(break_s, MAX_BREAK_S))
        elif break_s is not None or not self._pieces:
            self._lengthen_pause(ending, break_s)
        elif self._may_end():
            self._emit(len(self._pieces))

    def end_passage(self, *, needs_audio: bool) -> None:
        """With `needs_audio`, a passage that has nothing to say gives an empty segment."""
        if self._pieces:
            self._emit(len(self._pieces))
        if needs_audio and not self.spoke:
            self.ready.append(Segment("", ending=Ending.CUT))
        if self.unreported:
            self.ready.append(Segment("", tuple(self._unspoken_before(math.inf, 0)), Ending.CUT))
        self.spoke = False

    def _may_end(self) -> bool:
        if self._split == "none" or (self._split == "auto" and self._in_dialogue):
            return False
        if not any(piece.role is Role.SPEECH for piece in self._pieces) or self._open_after(self._pieces):
            return False
        return not (self._split == "auto" and self.spoke and self._weight < self._needs.min_chars)

    def _lengthen_pause(self, ending: Ending, break_s: float | None) -> None:
        """The segment before went out before the blank line or the break after it had come."""
        if break_s is not None:
            total_s = min((self._break_s or 0.0) + break_s, MAX_BREAK_S)
            if total_s == self._break_s:
                return
            self._break_s = total_s
        elif (
            self._ending is None or self._break_s is not None or _STRENGTH[ending] <= _STRENGTH[self._ending]
        ):
            return
        else:
            self._ending = ending
        self.ready.append(Segment("", (), self._ending or Ending.CUT, self._break_s))

    def _fitted(self, piece: Piece) -> Iterator[Piece]:
        """A word that is longer than a segment goes on in the next."""
        room = self._longest_word
        while len(piece.text) * 3 > room and weight(piece.text) > room and piece.role is Role.SPEECH:
            is_ipa = piece.text.startswith("[[") and room > 8
            text = piece.text[2:-2] if is_ipa else piece.text
            end = fitting(text, room - 4 * is_ipa)
            head, tail = (f"[[{part}]]" if is_ipa else part for part in (text[:end], text[end:]))
            if not text[end:]:
                break
            yield dataclasses.replace(piece, text=head)
            piece = dataclasses.replace(piece, text=tail, spaced=False)
        yield piece

    def _open_after(self, pieces: list[Piece]) -> list[str]:
        spans = list(self._spans)
        for piece in pieces if self._span_ends else ():
            if piece.role is Role.TAG and piece.text in self._span_ends and piece.text not in spans:
                spans.append(piece.text)
            elif piece.role is Role.TAG:
                spans = [span for span in spans if self._span_ends[span] != piece.text]
        return spans

    def _room_for_spans(self) -> int:
        """For the tags that a cut would add."""
        if not self._span_ends:
            return 0
        opened = {*self._spans, *(piece.text for piece in self._pieces if piece.text in self._span_ends)}
        return sum(len(span) * (span in self._spans) + len(self._span_ends[span]) for span in opened)

    def _best_cut(self, goes_on: bool) -> int:
        """How many pieces the next segment takes; 0 if they all fit. A sentence is shared out evenly."""
        limit = max(1, self._limit - self._room_for_spans())
        share = limit if goes_on else self._weight / math.ceil(self._weight / limit)
        best, best_rank = 0, (-1, False)
        total = -self._pieces[0].spaced
        for count, (last, following) in enumerate(itertools.pairwise(self._pieces), 1):
            total += weight(last.text) + last.spaced
            if total > limit:
                return best or 1
            rank = _rank(last, following)
            is_even = share * 2 / 3 <= total <= share * 4 / 3
            if rank < _SENTENCE and not is_even:
                rank = min(rank, _UNEVEN if total > share / 3 else _TOO_EARLY)
            if (ranked := (rank, not self._open_after(self._pieces[:count]))) >= best_rank:
                best, best_rank = count, ranked
        last = self._pieces[-1]
        return best if total + weight(last.text) + last.spaced > limit else 0

    def _emit(self, count: int, break_s: float | None = None) -> None:
        pieces, self._pieces = self._pieces[:count], self._pieces[count:]
        self._weight = sum(weight(piece.text) + piece.spaced for piece in self._pieces)
        opened, self._spans = self._spans, self._open_after(pieces)
        ending, pieces = pieces[-1].ending, self._attributed(self._without_leading_bracket(pieces))
        sounds = (
            piece
            for piece in pieces
            if piece.role is Role.SPEECH or (piece.role is Role.TAG and not _is_span(piece))
        )
        if not any(sounds):
            return
        label = pieces.pop(0).text if pieces[0].role is Role.SPEAKER else ""
        text, words = self._join(self.description + label + "".join(opened), pieces)
        text += "".join(self._span_ends[span] for span in reversed(self._spans))
        self.ready.append(Segment(text, words, ending, break_s))
        self.spoke, self._ending, self._break_s = True, ending, break_s

    def _without_leading_bracket(self, pieces: list[Piece]) -> list[Piece]:
        """The model would take what it holds for a description of the voice."""
        while pieces and (closing := self._brackets.get(pieces[0].text)):
            end = next((index for index, piece in enumerate(pieces) if piece.text == closing), len(pieces))
            pieces = pieces[1:end] + pieces[end + 1 :]
        return pieces

    def _attributed(self, pieces: list[Piece]) -> list[Piece]:
        """Opens with the speaker's label, and drops labels whose words are yet to come."""
        kept: list[Piece] = []
        label = Piece(self.speaker, Role.SPEAKER, False) if self.speaker else None
        for piece in pieces:
            if piece.role is Role.SPEAKER:
                label, self.speaker = piece, piece.text
            elif label:
                kept += [label, dataclasses.replace(piece, spaced=False)]
                label = None
            else:
                kept.append(piece)
        return kept

    def _join(self, text: str, pieces: list[Piece]) -> tuple[str, tuple[SourceWord, ...]]:
        words: list[SourceWord] = []
        for index, piece in enumerate(pieces):
            text += " " if piece.spaced and index else ""
            start, text = len(text), text + piece.text
            for written in piece.written:
                if words and words[-1].start == written.start:
                    words[-1] = SourceWord(
                        written.text, written.start, written.end, words[-1].spoken_start, len(text)
                    )
                    continue
                words += self._unspoken_before(written.start, start)
                if self.unreported and self.unreported[0] == written:
                    self.unreported.popleft()
                    words.append(SourceWord(written.text, written.start, written.end, start, len(text)))
        if not self._pieces:
            words += self._unspoken_before(math.inf, len(text))
        return text, tuple(words)

    def _join_unspoken(self) -> None:
        """Make one word of a very long run, which would otherwise be slow to report all at once."""
        if len(self.unreported) > _MOST_UNSPOKEN_WORDS:
            run = [word for word in self.unreported if word.start >= self._spoken_to]
            self.unreported = deque(word for word in self.unreported if word.start < self._spoken_to)
            if run:
                self.unreported.append(
                    Written(run[0].start, run[-1].end, " ".join(word.text for word in run))
                )

    def _unspoken_before(self, position: float, spoken_at: int) -> Iterator[SourceWord]:
        while self.unreported and self.unreported[0].start < position:
            start, end, text = self.unreported.popleft()
            yield SourceWord(text, start, end, spoken_at, spoken_at)


_NOWHERE, _TOO_EARLY, _INSIDE_A_READING, _UNEVEN, _WORD, _CONJUNCTION, _PAUSE, _SENTENCE, _SPEAKER = range(9)


def _rank(last: Piece, following: Piece) -> int:
    """How good a place to cut lies between them."""
    if following.role is Role.SPEAKER:
        return _SPEAKER
    if last.ending is not Ending.CUT:
        return _SENTENCE
    is_attached = following.role is Role.PUNCTUATION and not (following.spaced or following.text in _OPENERS)
    if is_attached or following.text.startswith("</") or last.role is Role.SPEAKER or last.text in _OPENERS:
        return _NOWHERE
    if last.token is following.token or (not following.spaced and following.text.isascii()):
        return _INSIDE_A_READING
    if last.role is Role.PUNCTUATION:
        return _PAUSE
    return _CONJUNCTION if following.text in CONJUNCTIONS else _WORD


def _is_span(piece: Piece) -> bool:
    return piece.text.startswith("<")
