"""What the reader hands out: text for a talker, and where each of its words came from."""

import enum
from dataclasses import dataclass


@dataclass(frozen=True)
class SourceWord:
    """One of the client's own words, such as `$4.75`."""

    text: str
    start: int
    end: int
    """In code points from the start of the utterance's text."""
    spoken_start: int
    spoken_end: int
    """Its reading, as a slice of `Segment.text`. It is empty for a word that is not spoken."""


class Ending(enum.Enum):
    """Where a segment ends in the text, which decides the pause after it."""

    CUT = "cut"
    """Inside a sentence."""
    SENTENCE = "sentence"
    PARAGRAPH = "paragraph"


@dataclass(frozen=True)
class Segment:
    """The text that a talker speaks in one run, usually a sentence."""

    text: str
    """Empty for a pause alone, for unspoken words alone, and for a passage with nothing to say."""
    words: tuple[SourceWord, ...] = ()
    """Without `text`, the unspoken words that end a passage, such as an emoji after its last sentence."""
    ending: Ending = Ending.SENTENCE
    break_s: float | None = None
    """A pause that the text asks for after this segment, in place of the one for its ending."""

    @property
    def is_pause(self) -> bool:
        """It has no speech, and adds to the segment before it, which has gone out: a pause, or its words."""
        return not self.text and (
            self.ending is not Ending.CUT or self.break_s is not None or bool(self.words)
        )
