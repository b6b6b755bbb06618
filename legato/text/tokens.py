"""One pass over a stretch of plain text, in which each thing is given its class and its words."""

import enum
import functools
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar

from legato.contract.text import TextNeeds
from legato.text.language import Language
from legato.text.plain import Plain

_CONTEXT = 80


class Kind(enum.Enum):
    """What a token is, such as a year or an amount of money."""

    WORD = enum.auto()
    GIVEN = enum.auto()
    """A pronunciation, which is never cut."""
    NUMBER = enum.auto()
    YEAR = enum.auto()
    ORDINAL = enum.auto()
    MONEY = enum.auto()
    MEASURE = enum.auto()
    TIME = enum.auto()
    DATE = enum.auto()
    WEEKDAY = enum.auto()
    CODE = enum.auto()
    LABEL = enum.auto()
    """A number that is a name, such as a flight's."""
    OPERATOR = enum.auto()
    DASH = enum.auto()
    """Until its neighbours show what it is."""
    PUNCTUATION = enum.auto()
    PAUSE = enum.auto()
    """A comma, unless punctuation is there already."""
    SPACE = enum.auto()
    """Parts words, and says nothing."""
    TAG = enum.auto()
    SPEAKER = enum.auto()


@dataclass(slots=True)
class Token:
    """A range of plain text, with its kind and the words that say it."""

    kind: Kind
    words: str
    value: float | None = None
    start: int = 0
    end: int = 0
    """In the plain text. A class sets `end` only if it takes other than what its pattern matched."""


@dataclass
class Stretch:
    """A sentence or a clause, with the text that came before it."""

    plain: Plain
    text: str
    start: int
    needs: TextNeeds
    language: Language
    tokens: list[Token] = field(default_factory=list)

    def before(self, match: re.Match[str]) -> str:
        return self.text[max(0, match.start() - _CONTEXT) : match.start()]

    def after(self, match: re.Match[str]) -> str:
        return self.text[match.end() : match.end() + _CONTEXT]

    def word_before(self, match: re.Match[str]) -> str:
        """Empty if anything but a space lies between."""
        word = self.before(match)[-24:].removesuffix(" ").rpartition(" ")[2]
        word = word.lstrip("(\"'“‘\n\f\t").rpartition("\n")[2].rpartition("\f")[2]
        return word if word.isalpha() else ""

    def word_after(self, match: re.Match[str]) -> str:
        return self.word_at(match.end())

    def word_at(self, position: int) -> str:
        word = _NEXT_WORD.match(self.text, position)
        return word[1] if word else ""

    def last_kind(self, back: int = 1) -> Kind | None:
        return self.tokens[-back].kind if len(self.tokens) >= back else None


_NEXT_WORD = re.compile(r" ?([^\W\d_]+)")

Reading = Callable[[Stretch, re.Match[str]], Token | None]
"""Returns None to pass the text on to the next class."""
_Reading = TypeVar("_Reading", bound=Reading)


class Classes:
    """The recognisers of one language's tokens. They are tried in order, and the first that matches wins."""

    def __init__(self, *groups: "Classes") -> None:
        self._classes: list[tuple[re.Pattern[str], re.Pattern[str], Reading]] = [
            entry for group in groups for entry in group._classes
        ]
        self._starting_with = functools.lru_cache(maxsize=4096)(self._find)

    def on(self, first: str, pattern: str = "(?s:.)") -> Callable[[_Reading], _Reading]:
        """`first` is the body of a character class."""

        def add(reading: _Reading) -> _Reading:
            self._classes.append((re.compile(f"[{first}]"), re.compile(pattern), reading))
            return reading

        return add

    def read(self, stretch: Stretch) -> None:
        text, position = stretch.text, stretch.start
        while position < len(text):
            if text[position] == " ":
                position += 1
                continue
            for pattern, reading in self._starting_with(text[position]):
                if (match := pattern.match(text, position)) and (token := reading(stretch, match)):
                    token.start, token.end = position, token.end or match.end()
                    break
            else:
                token = Token(Kind.PUNCTUATION, text[position], None, position, position + 1)
            stretch.tokens.append(token)
            position = token.end

    def _find(self, char: str) -> tuple[tuple[re.Pattern[str], Reading], ...]:
        return tuple((pattern, reading) for first, pattern, reading in self._classes if first.match(char))
