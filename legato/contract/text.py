"""What a model needs of its text. The gateway's reader provides it, so no service has to name a model."""

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Enclosure:
    """A pair of brackets."""

    opening: str
    closing: str


@dataclass(frozen=True)
class Condition:
    """A test of a request, which holds if the regular expression is found in its `option`."""

    option: str
    """`instructions`, or a key of `extra_params`."""
    pattern: str

    def holds(self, options: Mapping[str, object]) -> bool:
        return self.option in options and re.search(self.pattern, str(options[self.option])) is not None


@dataclass(frozen=True)
class TextNeeds:
    """The markup that a model knows, and how it wants its text cut into segments.

    The model's own markup passes through as written, in verbatim text too, and is never cut.
    """

    tags: tuple[str, ...] = ()
    """Such as `[breath]`. A tag is a segment alone only if its passage holds nothing else.

    `<x>` and `</x>` make a span. One that must be cut is closed, and opened again in the next segment.
    """
    tag_patterns: tuple[str, ...] = ()
    """Regular expressions for more tags. Each must match the whole of a stretch in `[]`, `{}` or `<>`."""
    pronunciations: tuple[str, ...] = ()
    """Regular expressions for markup that stands for a word: the whole of a stretch in brackets, such as
    `{ni3}`, or of a run of Latin letters and digits, such as `XUAN4`."""
    speakers: tuple[str, ...] = ()
    """Labels that start a turn of a dialogue, such as `speaker_2:`. The current one opens every segment.

    With `auto`, a dialogue is cut only at a flush or the limit, and there at a change of speaker.
    """
    descriptions: tuple[Enclosure, ...] = ()
    """How a description of the voice is written. One that leads the utterance's text is put before every
    segment, on top of `max_segment_chars`. No other segment begins with its bracket."""
    ipa: bool = False
    """The model speaks `[[ipa]]`."""
    keeps_punctuation: bool = False
    """The model knows brackets, dashes and ellipses, so they need not become commas."""
    min_chars: int = 0
    """With `auto`, a shorter segment waits for the next sentence, a flush or the end. The first does not."""
    assumed_language: str = "en"
    """Of a text with no letters, such as `1+1=2`, when the request states none."""
    region: str = ""
    """Where the voice is from, such as `GB`. It settles dates and separators unless the request names one."""
    whole_when: tuple[Condition, ...] = ()
    """If any holds, `auto` acts as `none`."""
    verbatim_when: tuple[Condition, ...] = ()
    """If any holds, the text is taken verbatim."""
