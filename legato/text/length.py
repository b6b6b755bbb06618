"""How long a text is to a model, and where to cut one that is too long."""

import bisect
import math
import re

CJK = "\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003ffff"
"""The body of a character class: kana, Han and Hangul."""
CJK_WEIGHT = 3

_CJK_CHAR = re.compile(f"[{CJK}]")
# From best to worst. Spaces beside digits come late, as they may lie inside a date or a phone number.
_CUTS = (
    re.compile(r"[.!?]\s|[。！？]"),
    re.compile(r"(?<!\d)[,;:]\s|[，；：、—]"),
    re.compile(r"\s(?=(?:and|but|or|because|which|that|when|while|so)\s)"),
    re.compile(r"(?<![\d).])\s(?![\d(])"),
    re.compile(r"\s"),
    re.compile(f"[{CJK}]"),
)


def weight(text: str) -> int:
    """Length in Latin characters."""
    return len(text) if text.isascii() else len(text) + (CJK_WEIGHT - 1) * len(_CJK_CHAR.findall(text))


def fitting(text: str, limit: int) -> int:
    """The length of the longest start of `text` that weighs at most `limit`; one character at least."""
    if text[:limit].isascii():
        return min(len(text), limit)
    ends = range(1, min(len(text), limit) + 1)
    return max(1, bisect.bisect_right(ends, limit, key=lambda end: weight(text[:end])))


def best_cut(text: str) -> int:
    """Where to end a segment that may hold no more than `text`."""
    for pattern in _CUTS:
        if ends := [cut.end() for cut in pattern.finditer(text, len(text) // 2)]:
            return ends[-1]
    # A word or a link fills the second half: leave it whole for the next segment.
    return text.rfind(" ") + 1 or len(text)


def cut_to_fit(text: str, limit: int) -> list[str]:
    """Pieces of similar length, so that no word is left to stand alone."""
    pieces = []
    while (total := weight(text)) > limit:
        share = total // math.ceil(total / limit)
        end = best_cut(text[: fitting(text, min(limit, share * 4 // 3))])
        pieces.append(text[:end].rstrip())
        text = text[end:].lstrip()
    return [*pieces, text]
