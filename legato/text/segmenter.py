"""Buffers text as it arrives, and hands it out a segment at a time."""

import re
from collections import deque
from collections.abc import Sequence

from legato.text.boundaries import LOOKAHEAD, MAX_LINK, WRAPPED_LINE, Cuts, find_end
from legato.text.length import cut_to_fit
from legato.text.normalizer import Normalizer, has_speech
from legato.text.turns import Turns

_CUTS = {"auto": Cuts.SENTENCES, "sentence": Cuts.SENTENCES, "clause": Cuts.CLAUSES, "none": Cuts.NONE}
_DOTTED_ORDINALS = frozenset({"cs", "da", "de", "fi", "hu", "is", "lb", "lv", "no", "sk", "sl", "sr", "tr"})
_SPACE = re.compile(r"\s*")


class Segmenter:
    """The segments depend on the text and its flushes alone, never on how it was pushed.

    `push` and `flush` only buffer, and `pop` looks at little more than the segment that it returns.
    A *passage* is the text between two flushes.
    """

    def __init__(
        self,
        max_chars: int,
        split: str = "auto",
        normalize: bool = True,
        language: str = "",
        tags: Sequence[str] = (),
    ) -> None:
        self._max_chars = max_chars
        self._cuts = _CUTS[split]
        self._first_cuts = Cuts.CLAUSES if split == "auto" else self._cuts
        language = re.split("[-_]", language.lower())[0]
        self._dotted_ordinals = language in _DOTTED_ORDINALS
        self._normalizer = Normalizer(language, tags, verbatim=not normalize)
        self._turns = Turns(tags)
        self._inbox: deque[str | None] = deque()  # None stands for a flush
        self._text = ""  # the current passage, from a little before `_start`
        self._start = 0
        self._flushed = False
        self._spoke = False
        self._skipped = False
        self._pieces: deque[str] = deque()
        self._pieces_chars = 0
        self._pending_chars = 0

    @property
    def pending_chars(self) -> int:
        """Characters pushed that `pop` has not finished with."""
        return self._pending_chars

    def push(self, text: str) -> None:
        if text:
            self._inbox.append(text)
            self._pending_chars += len(text)

    def flush(self) -> None:
        """End the passage: what has been pushed is spoken without waiting for more."""
        if not self._inbox or self._inbox[-1] is not None:
            self._inbox.append(None)

    def pop(self) -> str | None:
        """The next segment; None until more text or a flush comes.

        A passage that is not blank but has nothing to say, such as emoji alone, gives one empty string.
        """
        while not self._pieces:
            self._fill()
            if self._start < len(self._text):
                if not self._cut():
                    return None
            elif not self._flushed:
                return None
            elif self._end_passage():
                return ""
        if len(self._pieces) == 1:
            self._pending_chars -= self._pieces_chars
        return self._pieces.popleft()

    def _fill(self) -> None:
        """Skip leading space, and take in all the text that could bear on the next cut."""
        wanted = self._max_chars + MAX_LINK + LOOKAHEAD
        while True:
            space = _SPACE.match(self._text, self._start)
            assert space is not None
            self._pending_chars -= space.end() - self._start
            self._start = space.end()
            if self._flushed or not self._inbox or len(self._text) - self._start > wanted:
                return
            kept = max(0, self._start - WRAPPED_LINE)
            parts = [self._text[kept:]]
            taken = 0
            while self._inbox and taken <= wanted and not self._flushed:
                part = self._inbox.popleft()
                if part is None:
                    self._flushed = True
                else:
                    parts.append(part)
                    taken += len(part)
            self._text = "".join(parts)
            self._start -= kept

    def _cut(self) -> bool:
        end = find_end(
            self._text,
            self._start,
            limit=self._max_chars,
            cuts=self._cuts if self._spoke else self._first_cuts,
            final=self._flushed,
            dotted_ordinals=self._dotted_ordinals,
        )
        if end is None:
            return False
        if has_speech(written := self._text[self._start : end]):
            pieces = cut_to_fit(self._normalizer.normalize(written), self._max_chars - self._turns.room)
            self._pieces.extend(filter(has_speech, map(self._turns.attribute, pieces)))
        self._pieces_chars = end - self._start
        self._start = end
        if self._pieces:
            self._spoke = True
        else:
            self._skipped = True
            self._pending_chars -= self._pieces_chars
        return True

    def _end_passage(self) -> bool:
        """Returns whether the passage held text, and none of it speakable."""
        silent = self._skipped and not self._spoke
        self._text, self._start = "", 0
        self._flushed = self._spoke = self._skipped = False
        return silent
