"""Word times as an SRT or WebVTT file."""

import html
import itertools
import os
import re
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

from legato import InvalidRequestError, Word

_LINE_CHARS = 42
_CUE_CHARS = 76  # two lines, with room for where they break
_CUE_S = 6.0
_GAP_S = 0.7
_SENTENCE_END = re.compile(r"[.!?…。！？]\W*$")
_SHORTEST_SENTENCE_CHARS = 12  # or "Dr." would be a cue
# SRT has no escapes, so what a player would obey is written with characters that only look the same.
_BRACES = str.maketrans("{}", "｛｝")
_TAG = re.compile(r"<(?=/?[A-Za-z]| *[/A-Za-z][^<>]*>)([^<>]*)(>?)")
_LINE_BREAK = re.compile(r"\\(?=[Nnh])")


def check_path(path: Path) -> None:
    if path.suffix.lower() not in (".srt", ".vtt"):
        raise InvalidRequestError(f"cannot tell the subtitle format of '{path}': end it in .srt or .vtt")
    if path.is_dir() or not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InvalidRequestError(f"cannot write {path}")


def write(path: Path, words: Iterable[Word]) -> None:
    is_vtt = path.suffix.lower() == ".vtt"
    blocks = ["WEBVTT\n"] if is_vtt else []
    for number, cue in enumerate(_cues(words), 1):
        end_s = max((word.end_s for word in cue if word.end_s > word.start_s), default=cue[-1].end_s)
        times = f"{_time(cue[0].start_s)} --> {_time(end_s)}"
        text = textwrap.fill(_text(cue), _LINE_CHARS, break_on_hyphens=False)
        text = _LINE_BREAK.sub("⧵", text).translate(_BRACES)
        if is_vtt:
            blocks.append(f"{times}\n{html.escape(text, quote=False)}\n")
        else:
            text = _TAG.sub(lambda found: f"‹{found[1]}{found[2] and '›'}", text.replace("-->", "→"))
            blocks.append(f"{number}\n{times.replace('.', ',')}\n{text}\n")
    try:
        path.write_text("\n".join(blocks), "utf-8")
    except OSError as error:
        raise InvalidRequestError(f"cannot write {path}: {error.strerror}") from error


def _cues(words: Iterable[Word]) -> Iterator[list[Word]]:
    cue: list[Word] = []
    for word in words:
        if cue and not _fits(cue, word):
            yield cue
            cue = []
        cue.append(word)
    if cue:
        yield cue


def _fits(cue: list[Word], word: Word) -> bool:
    if _trails(cue[-1], word):
        return True
    text = _text(cue)
    return not (
        (len(text) >= _SHORTEST_SENTENCE_CHARS and _SENTENCE_END.search(text))
        or len(text) + len(word.text) >= _CUE_CHARS
        or word.end_s - cue[0].start_s > _CUE_S
        or word.start_s - cue[-1].end_s > _GAP_S
    )


def _trails(last: Word, word: Word) -> bool:
    """Punctuation, an emoji and the second half of a word stay with the word before them."""
    if not any(map(str.isalnum, word.text)):
        return word.start_s == word.end_s
    return (
        word.text_start == last.text_end
        and (last.text[-1] + word.text[0]).isascii()
        and last.text[-1].isalnum()
    )


def _text(cue: list[Word]) -> str:
    """Words that touch in the text, as Chinese ones do, touch here."""
    rest = (" " * (b.text_start > a.text_end) + b.text for a, b in itertools.pairwise(cue))
    return cue[0].text + "".join(rest)


def _time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
