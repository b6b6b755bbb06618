"""Text from a pipe or a file, however the system that wrote it encodes text."""

import codecs
import io
import itertools
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import typer

from legato.errors import InvalidRequestError

_UTF16_MARKS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)


def decode_text(blocks: Iterable[bytes], source: str) -> Iterator[str]:
    """UTF-8, or UTF-16 with a byte-order mark, decoded as it arrives. Every line ends in a plain newline."""
    blocks = iter(blocks)
    head = next(blocks, b"")
    if head in (b"\xff", b"\xfe"):  # half a mark
        head += next(blocks, b"")
    encoding = "utf-16" if head.startswith(_UTF16_MARKS) else "utf-8-sig"
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)
    try:
        for block in itertools.chain([head], blocks):
            if text := decoder.decode(block):
                yield text
        if text := decoder.decode(b"", final=True):
            yield text
    except UnicodeDecodeError as error:
        raise InvalidRequestError(f"{source} is not UTF-8 text: {error.reason}") from error


def read_text(path: Path) -> str:
    try:
        return "".join(decode_text([path.read_bytes()], str(path)))
    except OSError as error:
        raise InvalidRequestError(f"cannot read {path}: {error.strerror}") from error


def choose_text(text: str | None, file: Path | None) -> str | None:
    """The text that a command was given, as its argument or in `--file`. None stands for standard input."""
    if (text is None) == (file is None):
        raise InvalidRequestError("give either the text to say, or --file")
    if file is not None:
        return _not_blank(read_text(file))
    assert text is not None
    if os.path.isfile(text):  # noqa: PTH113 - Path raises for text that is too long to be a name
        typer.echo(f"Speaking the name '{text}'. To speak what is in that file, use --file", err=True)
    return None if text == "-" else _not_blank(text)


def read_stdin() -> Iterator[str]:
    """Waits for the first word. The rest is read as it is asked for."""
    # Not through sys.stdin: a thread that is blocked on its lock would abort the interpreter at exit.
    pieces = decode_text(iter(lambda: os.read(0, 1 << 16), b""), "standard input")
    first = next(filter(str.strip, itertools.accumulate(pieces)), "")
    return itertools.chain([_not_blank(first)], pieces)


def dropped_warning(dropped_chars: int) -> str:
    return (
        f"Warning: {dropped_chars:,} characters are not spoken: a block such as <think> or <!-- never closes"
    )


def _not_blank(text: str) -> str:
    if not text.strip():
        raise InvalidRequestError("the text is blank", param="text")
    return text
