"""Lists of words, as sets and as patterns."""

import re
from collections.abc import Iterable

import regex


def word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def word_table(text: str) -> dict[str, str]:
    """From `key=value` pairs, parted by commas or lines. A key may hold `=`."""
    pairs = (pair.strip().rpartition("=") for pair in re.split("[,\n]", text) if pair.strip())
    return {key: value for key, _, value in pairs}


def any_of(words: str | Iterable[str]) -> str:
    """A pattern that matches the longest."""
    listed = words.split() if isinstance(words, str) else words
    return f"(?:{'|'.join(map(re.escape, sorted(listed, key=lambda word: (-len(word), word)))) or '(?!)'})"


STOPS = "…" + "".join(regex.findall(r"\p{Sentence_Terminal}", "".join(map(chr, range(0x1E000)))))
"""The marks that end a sentence in any script. Unicode has none beyond that code point."""

CONJUNCTIONS = word_set("and but or because which that when while so")
"""English words before which a long sentence is best cut."""

UNFINISHING = word_set(
    "a an the of to in on at by for from with into and or but nor as than that is are was were be my your "
    "our their its about between"
)
"""English words that a phrase does not end with."""
