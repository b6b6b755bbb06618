"""Matching in text that may still be growing.

A verdict is given only once no further text could alter it. That is what makes reading independent of how
the text arrived.
"""

import regex

Match = regex.Match[str]


class Undecided(Exception):
    """Raised when a match depends on text that has not arrived."""


class Pattern:
    """A regular expression for text that may still be growing. Bound every repeat, so that time stays linear.

    `\b`, `$` and a repeated group at a pattern's end do not wait for more text: test with `(?!...)`.
    """

    def __init__(self, pattern: str) -> None:
        self._pattern = regex.compile(pattern)
        # It can never match in full, so it matches in part exactly if the search touches the text's end.
        self._probe = regex.compile(f"(?>{pattern})(?!)")

    def match(self, text: str, position: int, final: bool) -> Match | None:
        """`final` says that no text follows."""
        match = self._pattern.match(text, position, partial=not final)
        if match and not final and (match.partial or self.needs_more(text, position)):
            raise Undecided
        return match

    def needs_more(self, text: str, position: int) -> bool:
        return self._probe.match(text, position, partial=True) is not None
