"""When each of a segment's words is spoken: from the model's timings if it has any, or else by estimate."""

import bisect
import itertools
import unicodedata
from collections.abc import Sequence

from legato.audio.silence import Pause, SilenceMeter
from legato.contract.talker import TextTiming
from legato.text.segment import Segment, SourceWord
from legato.text.vocabulary import STOPS
from legato_gateway.request import Word

# An estimate shares the segment's time out by weight, in which a Latin letter counts as 1.
_WORD_WEIGHT = 1.0
_SYLLABIC_WEIGHT = 3.0  # a digit, or a CJK character
_PAUSE_WEIGHT = 4.0
_PAUSE_MARKS = frozenset(",;:—，、；：" + STOPS)
_PAUSE_REACH_S = 0.6
"""How far from where it was expected a pause in the audio may lie, and still be taken for a mark's."""


class WordClock:
    """Hands each word out just before the audio in which it begins.

    All audio and all lengths are as the client gets them, after any stretching for speed.
    """

    def __init__(self, segment: Segment, start_s: float, sample_rate: int) -> None:
        """`start_s` is where the segment's audio begins in the utterance's."""
        self._words, self._start_s = segment.words, start_s
        self._meter = SilenceMeter(sample_rate)
        self._known: list[tuple[float, float]] | None = None
        self._next = 0
        self._next_s = 0.0
        ends = [word.spoken_start for word in self._words[1:]] + [len(segment.text)]
        readings = [
            segment.text[word.spoken_start : end] for word, end in zip(self._words, ends, strict=False)
        ]
        self._pause_after = [reading.rstrip(" \"'”’)")[-1:] in _PAUSE_MARKS for reading in readings]
        weights = (
            _weight(reading) + _PAUSE_WEIGHT * pause
            for reading, pause in zip(readings, self._pause_after, strict=True)
        )
        self._weight_before = [0.0, *itertools.accumulate(weights)]

    def set_timings(self, timings: Sequence[TextTiming], frame_s: float) -> None:
        """Take the model's own times. `frame_s` is how long a frame lasts for the client."""
        if not timings:
            return
        starts, ends = [timing.text_start for timing in timings], [timing.text_end for timing in timings]
        self._known, reached = [], 0
        for word in self._words:
            first = bisect.bisect_right(ends, word.spoken_start)
            within = timings[first : bisect.bisect_left(starts, word.spoken_end)]
            start, reached = (within[0].start_frame, within[-1].end_frame) if within else (reached, reached)
            self._known.append((start * frame_s, reached * frame_s))

    def advance(self, pcm: bytes, length_s: float) -> tuple[Word, ...]:
        """The words that begin in this audio. `length_s` is the best guess of the whole segment's length."""
        began_s, pauses = self._meter.total_s, self._meter.feed(pcm)
        now_s = self._meter.total_s
        if self._known is not None:
            due = itertools.takewhile(lambda span: span[0] < now_s, self._known[self._next :])
            return tuple(self._take(start_s, end_s) for start_s, end_s in due)
        self._next_s, length_s = max(self._next_s, began_s), max(length_s, now_s)
        words: list[Word] = []
        for pause in pauses:
            words += self._align(pause, length_s)
        # No word begins in silence, unless the audio has nothing else left.
        until_s = now_s if now_s >= length_s else now_s - self._meter.trailing_s
        return (*words, *self._spread(len(self._words), length_s, until_s))

    def finish(self) -> tuple[Word, ...]:
        """Words that the audio ended without. Call it only if the segment was spoken to its end."""
        end_s = self._meter.total_s
        return tuple(self._take(end_s, end_s) for _ in self._words[self._next :])

    def _align(self, pause: Pause, length_s: float) -> list[Word]:
        """Let the word after the nearest punctuation mark begin where a pause in the audio ends."""
        last = len(self._words)
        misses = {
            index: abs(self._time_of(index, last, length_s) - pause.end_s)
            for index in range(self._next, last)
            if index and self._pause_after[index - 1]
        }
        index = min(misses, key=misses.__getitem__, default=None)
        if self._next == 0 and pause.start_s == 0:
            words = []
        elif index is not None and misses[index] <= _PAUSE_REACH_S:
            words = self._spread(index, max(self._next_s, pause.start_s), until_s=float("inf"))
        else:
            words = self._spread(last, length_s, pause.start_s)
        self._next_s = max(self._next_s, pause.end_s)
        return words

    def _spread(self, last: int, end_s: float, until_s: float) -> list[Word]:
        """Share the time up to `end_s` among the words before `last`. Take those that begin by `until_s`."""
        words = []
        while self._next < last and self._next_s < until_s:
            start_s, self._next_s = self._next_s, self._time_of(self._next + 1, last, end_s)
            words.append(self._take(start_s, self._next_s))
        return words

    def _time_of(self, index: int, last: int, end_s: float) -> float:
        done = self._weight_before[self._next]
        share = (self._weight_before[index] - done) / (self._weight_before[last] - done or 1.0)
        return self._next_s + share * max(0.0, end_s - self._next_s)

    def _take(self, start_s: float, end_s: float) -> Word:
        word, self._next = self._words[self._next], self._next + 1
        start_s, end_s = round(self._start_s + start_s, 3), round(self._start_s + end_s, 3)
        return Word(word.text, start_s, end_s, word.start, word.end, estimated=self._known is None)


def unspoken_words(words: Sequence[SourceWord], at_s: float) -> tuple[Word, ...]:
    """Words that take no time, at the end of the audio so far."""
    at_s = round(at_s, 3)
    return tuple(Word(word.text, at_s, at_s, word.start, word.end, estimated=False) for word in words)


def _weight(reading: str) -> float:
    characters = sum(
        _SYLLABIC_WEIGHT if character.isdigit() or unicodedata.east_asian_width(character) == "W" else 1.0
        for character in reading
        if character.isalnum()
    )
    return characters + _WORD_WEIGHT * len(reading.split())
