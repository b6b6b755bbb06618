"""An utterance's text: pushed by the client, and taken a segment at a time."""

import asyncio
import codecs
import enum
import math
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from legato.errors import InvalidRequestError
from legato.text import Reader
from legato.text.numbers import load_grammar
from legato.text.segment import Segment, SourceWord

_SETTLED_AFTER_S = 1.0
"""A language model's next sentence comes within this time."""
_CLOSE_MARKUP_AFTER_S = 3.0
"""Text that comes this long after a flush is a new reply, which an unclosed `<style>` must not mute."""
_READ_S = 0.004
"""The processor time that one text may take in each pass of the event loop, which all clients share."""
_JOINED_CHARS = 1000


class Mark(enum.Enum):
    FLUSH = enum.auto()
    END = enum.auto()


class _NewReply:
    """Stands before text that came long after a flush."""


@dataclass(frozen=True)
class Unspoken:
    """What the text before a flush, or before the end, has left without audio."""

    dropped_chars: int = 0
    """At a flush, the length of the hidden block that is open. At the end, of all that never closed."""
    words: tuple[SourceWord, ...] = ()
    """The words after the last one that is spoken, such as an emoji."""


class Inbox:
    """Holds text and flushes until a turn wants them. Text is read only then, a little at a time."""

    def __init__(self, max_chars: int) -> None:
        self.on_change: Callable[[], None] = lambda: None
        self.ended = False
        self.blank = True
        self.heard_at = time.monotonic()
        """When the last command came."""
        self.asked_at: float | None = None
        """When the first text came that no turn has answered."""
        self.ran_on_at = -math.inf
        """When text last came after a flush that had seemed final."""
        self.at_end = Unspoken()
        """Known once `peek` has given `Mark.END`."""
        self._max_chars = max_chars
        self._reader: Reader | None = None
        self._held: deque[str | Mark | _NewReply] = deque()  # from the reader, until an earlier flush is done
        self._held_chars = self._skipped_chars = 0
        self._passages = deque([0])  # the length of each whose flush the client has not seen answered
        self.unanswered_chars = 0
        self._utf16 = codecs.getincrementaldecoder("utf-16-le")("ignore")
        self._at_flushes: deque[Unspoken] = deque()  # for those that have been read, and not seen answered
        self._last_words: tuple[SourceWord, ...] = ()
        self._most_dropped = 0
        self._flushing = self._drained = self._loading = False
        self._read_s = 0.0
        self._flushed_at = math.inf
        self._next: Segment | Mark | None = None
        self._history: list[str | Mark | _NewReply] | None = None  # what the reader has had, for `rewind`
        self._read_chars = self._history_start = self._flushes_to_skip = 0

    @property
    def pending_chars(self) -> int:
        """Of the text that has not been taken."""
        peeked = len(self._next.text) if isinstance(self._next, Segment) else 0
        return peeked + self._held_chars + (self._reader.pending_chars if self._reader else 0)

    @property
    def has_reader(self) -> bool:
        return self._reader is not None

    @property
    def flushed(self) -> bool:
        """No text has come since the last flush."""
        return self._flushed_at < math.inf

    def settled(self, now: float) -> bool:
        """Whether the client seems to have said all that it has to say for now."""
        return now >= self._flushed_at + _SETTLED_AFTER_S

    def read_with(self, reader: Reader) -> None:
        """The reader depends on the voice, so text may come before it."""
        self._reader = reader
        self._skip()

    def keep_history(self) -> None:
        """Keep the text that is read from now on, up to the limit on text, so that it can be read again."""
        self._history = []

    def opening_text(self, chars: int) -> str:
        """The start of the text that has been kept or is waiting."""
        texts = (item for item in chain(self._history or (), self._held) if isinstance(item, str))
        return "".join(text[:chars] for text in islice(texts, chars))[:chars]

    def rewind(self, answered_flushes: int) -> bool:
        """Go back to the start of the history, for another reader. Return false if it has not been kept.

        The first `answered_flushes` flushes are not given again.
        """
        if (history := self._history) is None:
            return False
        self._held.extendleft(reversed(history))
        self._held_chars = sum(len(item) for item in self._held if isinstance(item, str))
        self._flushes_to_skip = answered_flushes
        open_flushes = self._held.count(Mark.FLUSH) - answered_flushes
        while len(self._at_flushes) > len(self._passages) - 1 - open_flushes:
            self._at_flushes.pop()
        self._skipped_chars, self._last_words = self._history_start, ()
        self._history = self._reader = self._next = None
        self._flushing = self._drained = False
        return True

    def push(self, text: str) -> None:
        # JavaScript that sends a character at a time cuts an emoji in two; this joins the halves.
        text = self._utf16.decode(text.encode("utf-16-le", "surrogatepass"))
        self._count(len(text))
        if text.strip():
            if self.settled(self.heard_at):
                self.ran_on_at = self.heard_at
            if self.heard_at >= self._flushed_at + _CLOSE_MARKUP_AFTER_S:
                self._held.append(_NewReply())
            self.blank, self._flushed_at = False, math.inf
            self.asked_at = self.asked_at or self.heard_at
        if text:
            self._held_chars += len(text)
            if self._held and isinstance(last := self._held[-1], str) and len(last) < _JOINED_CHARS:
                text = last + text  # or a long text that came a character at a time would be slow to hand on
                self._held.pop()
            self._held.append(text)

    def flush(self) -> None:
        self._count(1)  # or flushes alone could fill the memory
        self._held.append(Mark.FLUSH)
        self._passages.append(0)
        self._flushed_at = min(self._flushed_at, self.heard_at)

    def end(self) -> None:
        self.ended = True
        self._note_command()

    def answered(self) -> Unspoken:
        """The client has seen a flush answered, so that passage no longer counts against the limit."""
        self.unanswered_chars -= self._passages.popleft()
        return self._at_flushes.popleft()

    def take_dropped_chars(self) -> int:
        """The longest block that was open at a flush or the end since the last call, for a turn's log."""
        dropped, self._most_dropped = self._most_dropped, 0
        return dropped

    def discard(self) -> None:
        """Drop all that has not been taken."""
        self._skipped_chars += self._held_chars
        self._read_chars = self._history_start = self._read_chars + self._held_chars
        self._history, self._flushes_to_skip = self._history and [], 0
        self._skip()
        self._held.clear()
        self._at_flushes.clear()
        self._passages = deque([0])
        self._held_chars = self.unanswered_chars = 0
        self._next, self._flushing, self.asked_at, self._last_words = None, False, None, ()
        self._note_command()

    def peek(self) -> Segment | Mark | None:
        """None until more comes."""
        if self._next is None and not (self._drained or self._loading):
            loop, began_s = asyncio.get_running_loop(), time.thread_time()
            if not self._read_s:
                loop.call_soon(setattr, self, "_read_s", 0.0)
            if self._read_s < _READ_S:
                self._next = self._read(began_s + _READ_S - self._read_s)
                self._read_s += time.thread_time() - began_s
            else:
                loop.call_soon(self._read_on)
            self._drained = self._next is None
        return self._next

    def take(self) -> None:
        self._next = None

    def _read(self, deadline_s: float) -> Segment | Mark | None:
        reader = self._reader
        assert reader is not None
        while self._held and not self._flushing:
            item = self._held.popleft()
            if self._history is not None:
                self._history.append(item)
                if self._read_chars - self._history_start + len(self._history) > 2 * self._max_chars:
                    self._history = None
            if isinstance(item, str):
                self._held_chars -= len(item)
                self._read_chars += len(item)
                reader.push(item)
            elif item is Mark.FLUSH:
                self._flushing = True
                reader.flush()
            else:
                reader.close_markup()
        if self.ended and not self._flushing:
            reader.end()
        while (segment := reader.pop(within_s=deadline_s - time.thread_time())) is not None:
            if segment.text or not segment.words:
                return segment
            self._last_words = segment.words
        if reader.missing_grammar:
            self._loading = True
            loading = asyncio.get_running_loop().run_in_executor(None, load_grammar, reader.missing_grammar)
            loading.add_done_callback(self._loaded)
            return None
        if reader.stopped_early:  # pages of markup, which other clients must not wait for
            asyncio.get_running_loop().call_soon(self._read_on)
            return None
        if self._flushing or self.ended:
            self._most_dropped = max(self._most_dropped, reader.dropped_chars)
        if self._flushing:
            self._flushing = False
            if self._flushes_to_skip:
                self._flushes_to_skip -= 1
                asyncio.get_running_loop().call_soon(self._read_on)
                return None
            self._at_flushes.append(self._unspoken(reader.dropped_chars))
            return Mark.FLUSH
        if self.ended:
            self.at_end = self._unspoken(reader.total_dropped_chars)
            return Mark.END
        return None

    def _unspoken(self, dropped_chars: int) -> Unspoken:
        words, self._last_words = self._last_words, ()
        return Unspoken(dropped_chars, words)

    def _loaded(self, loading: asyncio.Future[Any]) -> None:
        loading.result()
        self._loading = False
        self._read_on()

    def _read_on(self) -> None:
        self._drained = False
        self.on_change()

    def _skip(self) -> None:
        """Offsets go on after dropped text, so the reader must count it."""
        if self._reader is not None:
            self._reader.push(" " * self._skipped_chars)
            self._reader.discard()
            self._skipped_chars = 0

    def _count(self, chars: int) -> None:
        if self.ended:
            raise InvalidRequestError("text came after the end of the text", param="input")
        if self.unanswered_chars + chars > (limit := self._max_chars):
            raise InvalidRequestError(f"the text is over the limit of {limit:,} characters", param="input")
        self.unanswered_chars += chars
        self._passages[-1] += chars
        self._note_command()

    def _note_command(self) -> None:
        self.heard_at, self._drained = time.monotonic(), False
        self.on_change()
