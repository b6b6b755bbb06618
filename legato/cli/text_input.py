"""Text from a pipe or a file, however the system that wrote it encodes text."""

import codecs
import io
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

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
