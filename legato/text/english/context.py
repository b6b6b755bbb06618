"""What the words around a number say about it."""

import re

from legato.text.tokens import Stretch
from legato.text.vocabulary import UNFINISHING, word_set

_PLURALS = word_set("people men women children feet staff more other percent per thousand million billion")
_NOT_PLURALS = word_set(
    "is was has as its this his yes us plus thus does goes says means gets gives takes works comes ends "
    "starts opens unlocks expires remains seems looks arrives ships shows matches belongs appears needs "
    "always sometimes perhaps thanks leaves departs lands begins brings marks sounds series costs"
)
QUANTITY = re.compile(
    r"(?i)\b(?:about|around|over|under|nearly|almost|roughly|approximately|than|total|sum|answer|result"
    r"|population|"
    r"balance|count|price|costs?|equals|reached|scored?|average|limit|salary|amount|revenue)\b"
)
_DETERMINED = re.compile(
    r"(?i)(?:\b(?:an?|the|this|that|each|every|another|my|your|our|his|her|its|their)|\w's)"
    r"(?: (?:new|old|own|full|free|extra|monthly|daily|current|standard|single|large|small|\w+e[dr]))? \Z"
)
_NO_NOUNS = (
    UNFINISHING
    | _NOT_PLURALS
    | word_set(
        "i you he she it we they who which if so when while because will would can could should may must "
        "have had do did not per each left more less total over under up down off out back away ago apart "
        "later earlier before after long wide tall high deep thick free available now today here there went "
        "took came made felt got yesterday tomorrow last next already just then again "
        "spent paid sent lost due north south east west every until since"
    )
)
_DESCRIBED = word_set(
    "model models version plan plans allowance limit cap drive drives stick sticks bag bags bottle bottles "
    "cans tablet tablets capsule capsules dose doses battery batteries race bill bills fee credit voucher"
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


def describes_a_noun(stretch: Stretch, match: re.Match[str]) -> bool:
    """An amount stands as an adjective, as in `your 10 GB allowance`, so its unit is singular."""
    word = stretch.word_after(match)
    if not word or stretch.word_before(match) in ("a", "an", "A", "An"):
        return bool(word)
    if not _DETERMINED.search(stretch.before(match)[-32:]):
        return word in _DESCRIBED
    return word in _DESCRIBED or not (word.lower() in _NO_NOUNS or word.endswith(("ed", "ing", "ly")))


def is_arithmetic(stretch: Stretch, position: int) -> bool:
    return _ARITHMETIC.search(stretch.text, max(stretch.start, position - 48), position + 48) is not None


def sentence_before(stretch: Stretch, match: re.Match[str]) -> str:
    """With the line before it, if that ends in a colon."""
    return re.split(r"[.!?] (?=[A-Z])|(?<![:\s]) ?[\n\f]", stretch.before(match))[-1]
