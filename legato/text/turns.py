"""Keeps track of who is speaking in a dialogue, since each segment reaches the model alone."""

import re
from collections.abc import Sequence

from legato.text.normalizer import has_speech


class Turns:
    """A tag that ends in a colon, such as `speaker_2:`, starts a turn."""

    def __init__(self, tags: Sequence[str]) -> None:
        speakers = [tag for tag in tags if tag.endswith(":")]
        self._tag = re.compile(f"({'|'.join(map(re.escape, speakers)) or '(?!)'})")
        self._speaker = ""
        self.room = max(map(len, speakers), default=0)
        """The most that `attribute` adds to a segment."""

    def attribute(self, segment: str) -> str:
        """Opens the segment with its speaker's tag, and drops turns whose words are yet to come."""
        parts = [self._speaker, *self._tag.split(segment)]
        self._speaker = parts[-2]
        turns = zip(parts[::2], parts[1::2], strict=True)
        return "".join(speaker + words for speaker, words in turns if has_speech(words)).strip()
