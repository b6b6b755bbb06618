"""Splits a text at its `<voice name="...">` tags, as the text arrives.

Only `legato say` obeys them. The server drops them, so that a language model cannot choose a voice.
"""

import html
import itertools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

# A voice tag changes nothing inside these, and cutting the text there would have the rest of them spoken.
_BLOCKS = {"<!--": "-->", "```": "```", "<think>": "</think>", "<thinking>": "</thinking>"}
_MARK = re.compile(
    r"(?<!`)(?:<voice\s(?P<attributes>[^<>]{1,200})(?<!/)>|(?P<closes></voice\s?>))"
    r"|(?<!`)(?<!\w )<(?:!--|think(?:ing)?>)|```|-->|</think(?:ing)?>",
    re.IGNORECASE,
)
_NAME = re.compile(r"""\bname ?= ?(?:["“]([^"”]*)["”]|'([^']*)'|([^\s"']+))""", re.IGNORECASE)
_UNFINISHED = re.compile(r"(?:<(?:[/!A-Za-z][^<>]{0,210})?|(?<!`)`{1,2}|--?)\Z")


class Passage(NamedTuple):
    """Text between two voice tags. A part may arrive as several."""

    part: int
    """How many tags came before it."""
    voice: str | None
    """None outside all tags."""
    start: int
    text: str


def split_at_voices(pieces: Iterable[str]) -> Iterator[Passage]:
    voices: list[str | None] = [None]
    part, closing = 0, ""
    text, text_start, position = "", 0, 0  # `text` before `position` has been passed on
    for piece in itertools.chain(pieces, [None]):
        text += piece or ""
        unfinished = None if piece is None else _UNFINISHED.search(text, position)
        end = unfinished.start() if unfinished else len(text)
        for mark in _MARK.finditer(text, position, end):
            if closing or not (mark["attributes"] or (mark["closes"] and len(voices) > 1)):
                found = mark[0].lower()
                closing = "" if found == closing else closing or _BLOCKS.get(found, "")
                continue
            yield Passage(part, voices[-1], text_start + position, text[position : mark.start()])
            if mark["closes"]:
                voices.pop()
            elif name := _NAME.search(mark["attributes"]):
                voices.append(html.unescape(name[name.lastindex or 0]).strip())
            else:
                voices.append(voices[-1])
            part, position = part + 1, mark.end()
        yield Passage(part, voices[-1], text_start + position, text[position:end])
        kept = max(0, end - 2)  # for what a mark looks behind at
        text, text_start, position = text[kept:], text_start + kept, end - kept
