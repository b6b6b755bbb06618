"""Voice names that mix built-in voices, such as `af_bella(2)+af_sky(1)`, as Kokoro-FastAPI writes them."""

import re

from legato.errors import InvalidRequestError

_MOST_VOICES = 16
_TERM = re.compile(r"([+-])\s*(\w+)\s*(?:\(\s*(\d{1,6}(?:\.\d*)?|\.\d+)\s*\)\s*)?", re.ASCII)


def is_blend(name: str) -> bool:
    """Whether a name is meant as a blend, well formed or not. A hyphen alone may be part of any name."""
    return any(mark in name for mark in "+()")


def split_blend(name: str) -> list[tuple[str, float]] | None:
    """Return each voice with its weight as written, negative after a minus. None if it is malformed."""
    text = f"+{name.strip()}"
    terms = list(_TERM.finditer(text))
    if sum(len(term[0]) for term in terms) != len(text):
        return None
    return [(term[2], float(term[1] + (term[3] or "1"))) for term in terms]


def parse_blend(name: str) -> list[tuple[str, float]]:
    """Return each voice with its share. The shares' sizes add up to 1. A plain name is a blend of one."""
    if (terms := split_blend(name)) is None:
        fault = "write it as in 'af_bella(2)+af_sky(1)'"
    elif len(terms) > _MOST_VOICES:
        fault = f"it may mix {_MOST_VOICES} voices at most"
    elif sum(weight for _, weight in terms) <= 0:
        fault = "its weights must add up to more than 0"
    else:
        total = sum(abs(weight) for _, weight in terms)
        return [(voice, weight / total) for voice, weight in terms]
    raise InvalidRequestError(f"{name[:100]!r} is not a valid blend of voices: {fault}", param="voice")
