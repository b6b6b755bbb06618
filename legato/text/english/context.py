"""What the words around a number say about it."""

import re

from legato.text.tokens import Stretch
from legato.text.vocabulary import word_set

_PLURALS = word_set("people men women children feet staff more other percent per thousand million billion")
_NOT_PLURALS = word_set(
    "is was has as its this his yes us plus thus does goes says means gets gives takes works comes ends "
    "starts opens unlocks expires remains seems looks arrives ships shows matches belongs appears needs "
    "always sometimes perhaps thanks leaves departs lands begins brings marks sounds series"
)
_ARITHMETIC = re.compile(
    r"(?i)[=×÷∕^≈≠√]|[\d)] ?\+ ?[\d(]|\d / (?!20\d\d)\d|\bwhat(?: is|'s) \(?\d"
    r"|\bhow much is\b|\b(?:calculate|compute|solve|simplify|evaluate|subtract\w*|equals?|equation"
    r"|expression)\b"
)


def counts_something(stretch: Stretch, match: re.Match[str]) -> bool:
    """A plural follows, as in `3500 people`."""
    word = stretch.word_after(match)
    return word in _PLURALS or (
        word.endswith("s")
        and word.islower()
        and len(word) > 2
        and not word.endswith("ss")
        and word not in _NOT_PLURALS
    )


def is_arithmetic(stretch: Stretch, position: int) -> bool:
    return _ARITHMETIC.search(stretch.text, max(stretch.start, position - 48), position + 48) is not None


def sentence_before(stretch: Stretch, match: re.Match[str]) -> str:
    """With the line before it, if that ends in a colon."""
    return re.split(r"[.!?] (?=[A-Z])|(?<![:\s]) ?[\n\f]", stretch.before(match))[-1]
