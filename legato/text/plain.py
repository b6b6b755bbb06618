"""Text without its markup, in which each character knows where it was written.

What markup meant is left as single characters. The client's own cannot be taken for them: its white space
is collapsed, and its private-use characters are dropped.
"""

from dataclasses import dataclass

LINE = "\n"
"""Ends a heading, an item or a row."""
PARAGRAPH = "\f"
CELL = "\t"
THOUSANDS = "\u202f"
"""A space between the groups of one number."""
SAID = "\ue000"
"""A word whose reading is given."""
TAG = "\ue001"
"""One of the model's own."""
SPAN_END = "\ue002"
SPEAKER = "\ue003"
BREAK = "\ue004"
FACTOR = "\ue005"
"""Parts the factors of a product, so that the `2m` of a formula is no measure."""
YES, NO, STAR, NO_STAR, HEART = "✓✗★☆♥"
"""Each stands for all the emoji of its meaning."""
SIGNALS = "🟢🟡🟠🔴⚠"
"""Emoji that are spoken where they are an answer."""

VULGAR = "¼-¾⅐-⅞"
"""The body of a character class: the fractions that are one character."""
SPEECH = f"[^\\W_]|[{SAID}{YES}{NO}{STAR}]"
"""Matches a character that may be spoken."""

_CONTEXT = 120


@dataclass(frozen=True)
class Mark:
    """What one of the private-use characters stands for, or that a dash begins a command's option."""

    text: str
    style: str = ""
    """For `SAID`: `ipa`, `own` for the model's notation, or an `interpret-as` of SSML."""
    detail: str = ""
    """The written word beside IPA, or the order of a date's fields."""
    seconds: float = 0.0


class Plain:
    """A buffer of text without its markup, with each character's range in the client's text."""

    def __init__(self) -> None:
        self.text = ""
        self.starts: list[int] = []
        self.ends: list[int] = []
        self.marks: dict[int, Mark] = {}
        """By their start in the source."""
        self.position = 0
        """What lies before it has been read, and is kept as context."""

    def copy(self, text: str, start: int) -> None:
        self.text += text
        self.starts += range(start, start + len(text))
        self.ends += range(start + 1, start + len(text) + 1)

    def put(self, text: str, start: int, end: int) -> None:
        """Add text that stands, as a whole, for a stretch of the source."""
        self.text += text
        self.starts += [start] * len(text)
        self.ends += [end] * len(text)

    def mark_at(self, index: int) -> Mark:
        return self.marks[self.starts[index]]

    def skip_space(self) -> None:
        if self.text.startswith(" ", self.position):
            self.advance(self.position + 1)

    def advance(self, position: int) -> None:
        dropped = max(0, position - _CONTEXT)
        if self.marks:
            for start in self.starts[:dropped]:
                self.marks.pop(start, None)
        self.text = self.text[dropped:]
        del self.starts[:dropped], self.ends[:dropped]
        self.position = position - dropped
