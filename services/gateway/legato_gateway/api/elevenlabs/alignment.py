"""Turns word times into ElevenLabs' alignment, which times each character."""

from collections.abc import AsyncIterable, AsyncIterator, Iterable
from typing import Any

from legato_gateway.api.delivery import Encoded, EncodedEvent
from legato_gateway.request import Word, Words

TimedCharacter = tuple[str, int, int]
"""A character, with the milliseconds at which it starts and ends."""


async def audio_with_words(events: AsyncIterable[EncodedEvent]) -> AsyncIterator[tuple[Encoded, list[Word]]]:
    """Each piece of audio, with the words that came before it. Words that end the text get an empty piece."""
    words: list[Word] = []
    async for event in events:
        if isinstance(event, Words):
            words += event.words
        elif isinstance(event, Encoded):
            yield event, words
            words = []
    if words:
        yield Encoded(b"", 0, 0.0, 0), words


class Aligner:
    """Times the characters of one utterance's words. A word's time is shared evenly among its characters."""

    def __init__(self, *, relative: bool = False) -> None:
        """`relative` is how Pipecat reads a socket.

        It counts each alignment from the end of the one before, and takes no word until a space follows it.
        """
        self._relative = relative
        self._text_end: int | None = None
        self._reached_ms = 0

    def in_seconds(self, words: Iterable[Word]) -> dict[str, Any] | None:
        """The shape that the HTTP routes have."""
        if not (timed := self._characters(words)):
            return None
        return {
            "characters": [character for character, _, _ in timed],
            "character_start_times_seconds": [start / 1000 for _, start, _ in timed],
            "character_end_times_seconds": [end / 1000 for _, _, end in timed],
        }

    def in_milliseconds(self, words: Iterable[Word]) -> dict[str, Any] | None:
        """The shape that the WebSockets have."""
        origin_ms = self._reached_ms if self._relative else 0
        if not (timed := self._characters(words)):
            return None
        return {
            "chars": [character for character, _, _ in timed],
            "charStartTimesMs": [start - origin_ms for _, start, _ in timed],
            "charDurationsMs": [end - start for _, start, end in timed],
        }

    def _characters(self, words: Iterable[Word]) -> list[TimedCharacter]:
        timed: list[TimedCharacter] = []
        for word in words:
            start_ms = max(self._reached_ms, round(1000 * word.start_s))
            end_ms = max(start_ms, round(1000 * word.end_s))
            if not self._relative and self._text_end is not None and word.text_start > self._text_end:
                timed.append((" ", self._reached_ms, start_ms))
            count = len(word.text)
            edges = [start_ms + (end_ms - start_ms) * index // count for index in range(count + 1)]
            timed += zip(word.text, edges, edges[1:], strict=False)
            if self._relative:
                timed.append((" ", end_ms, end_ms))
            self._text_end, self._reached_ms = word.text_end, end_ms
        return timed
