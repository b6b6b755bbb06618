"""Measures a text's length as a model's limits count it."""

import bisect
import re

UNSPACED = "\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\U00020000-\U0003ffff"
"""The body of a character class: kana and Han, which are written without spaces."""
CJK = UNSPACED + "\uac00-\ud7af"
CJK_WEIGHT = 3

_CJK_CHAR = re.compile(f"[{CJK}]")


def weight(text: str) -> int:
    """Length in Latin characters."""
    return len(text) if text.isascii() else len(text) + (CJK_WEIGHT - 1) * len(_CJK_CHAR.findall(text))


def fitting(text: str, limit: int) -> int:
    """The length of the longest start of `text` that weighs at most `limit`; one character at least."""
    if weight(text[:limit]) <= limit:
        return min(len(text), limit)
    ends = range(1, min(len(text), limit) + 1)
    return max(1, bisect.bisect_right(ends, limit, key=lambda end: weight(text[:end])))
