"""Tells whether streamed text has come to the end of a sentence. Some clients send no flush to say so."""

from legato.contract.capabilities import Capabilities
from legato.text.reader import Reader

TAIL_CHARS = 80
"""This much of the text is enough to tell by."""
_ANY_MODEL = Capabilities(4 * TAIL_CHARS)


def ends_sentence(tail: str, language: str) -> bool:
    """It does if the reader would cut there when a new sentence followed: after "now.", but not "Dr."."""
    tail = tail.rstrip().rstrip("*_`")
    if not tail or tail[-1].isalnum():
        return False
    # Read verbatim, because the language's grammar may take long to load, and only the cut is wanted.
    reader = Reader(_ANY_MODEL, split="sentence", language=language, verbatim=True)
    reader.push(f"{tail} Anna")
    reader.end()
    return any(segment.words and segment.words[-1].end == len(tail) for segment in iter(reader.pop, None))
