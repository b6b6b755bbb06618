"""Tells whether a file ends before its own header says it does.

FFmpeg reads such a file as a shorter one, which would no longer match its transcript. Where a header leaves
room for doubt, the file counts as whole.
"""

from dataclasses import dataclass
from typing import Literal

_UNKNOWN_SIZE = 0x7F000000
"""A recorder that cannot seek back leaves a size above this."""
_MP3_FRAME_BYTES = 1441  # the largest


@dataclass(frozen=True)
class _Chunks:
    """A file made of chunks, each a name, a size and a body. The one named `data` holds the audio."""

    first_at: int
    name_bytes: int
    size_bytes: int
    order: Literal["big", "little"]
    alignment: int
    size_counts_header: bool = False


_CHUNKED = {
    b"RIFF": _Chunks(12, 4, 4, "little", 2),
    b"RIFX": _Chunks(12, 4, 4, "big", 2),
    b"riff": _Chunks(40, 16, 8, "little", 8, size_counts_header=True),  # W64
    b"caff": _Chunks(8, 4, 8, "big", 1),
}


def is_truncated(data: bytes) -> bool:
    magic = data[:4]
    if magic == b"OggS":
        return _ogg_end(data) > len(data)
    if magic in _CHUNKED:
        stated = _data_chunk_size(data, _CHUNKED[magic])
    elif magic in (b"RF64", b"BW64"):
        stated = int.from_bytes(data[28:36], "little")
    elif magic == b".snd":
        stated = int.from_bytes(data[8:12], "big")
    else:
        stated = _mp3_end(data) - _MP3_FRAME_BYTES
    # Against the whole file, because some writers count their header in.
    return len(data) < stated < _UNKNOWN_SIZE


def _data_chunk_size(data: bytes, layout: _Chunks) -> int:
    position, header = layout.first_at, layout.name_bytes + layout.size_bytes
    while position + header <= len(data):
        size = int.from_bytes(data[position + layout.name_bytes : position + header], layout.order)
        if data[position : position + 4] == b"data":
            return size
        position += max(header, size) if layout.size_counts_header else header + size
        position += -position % layout.alignment
    return 0


def _ogg_end(data: bytes) -> int:
    """Where the last page ends, by its own table of segments."""
    position = 0
    while data[position : position + 4] == b"OggS":
        table_start = position + 27
        if table_start > len(data):
            return table_start
        table_end = table_start + data[table_start - 1]
        position = table_end + sum(data[table_start:table_end])
    return position


def _mp3_end(data: bytes) -> int:
    """Encoders put the size in a first frame that they mark `Xing` or `Info`, after any ID3 tag."""
    tag_size = sum(byte << (7 * place) for place, byte in enumerate(reversed(data[6:10])))
    start = 10 + tag_size if data.startswith(b"ID3") else 0
    frame = data[start : start + 64]
    mark = max(frame.find(b"Xing"), frame.find(b"Info"))
    if not frame.startswith(b"\xff") or mark < 0:
        return 0
    flags = int.from_bytes(frame[mark + 4 : mark + 8], "big")
    has_frame_count, has_size = flags & 1, flags & 2
    size_at = mark + 8 + 4 * has_frame_count
    return start + int.from_bytes(frame[size_at : size_at + 4], "big") if has_size else 0
