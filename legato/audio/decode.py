"""Reads a reference clip from the bytes of an ordinary audio file."""

import io
from collections.abc import Iterator
from dataclasses import dataclass

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from legato.errors import InvalidRequestError

MIN_REFERENCE_S = 0.5
_SILENT_PEAK = 1e-3  # -60 dBFS
_RATES = range(4_000, 192_001)
# Playlists and the like name other files and URLs, which FFmpeg would open. None of these formats does.
_OPEN_OPTIONS = {
    "format_whitelist": "wav,w64,aiff,au,caf,flac,wv,mp3,aac,ac3,amr,ogg,mov,matroska,asf",
    "protocol_whitelist": "none",
}
# Elsewhere a duration is only FFmpeg's guess from the bit rate.
_STATE_THEIR_DURATION = {"aiff", "flac", "matroska", "mov", "wv"}
_PADDING_S = 0.25
"""How far an encoder's padding may put a whole file's stated duration beyond its samples."""


@dataclass(frozen=True)
class _Clip:
    samples: NDArray[np.float32]  # [samples]
    rate: int
    stated_s: float | None


def decode_reference(data: bytes, *, max_bytes: int, max_s: float) -> tuple[NDArray[np.float32], int]:
    """Mono samples in -1..1, and the file's own sample rate."""
    if len(data) > max_bytes:
        raise _refusal(f"is too large: {len(data):,} bytes, and max_reference_bytes is {max_bytes:,}")
    if not data:
        raise _refusal("is empty")
    if _riff_is_cut(data) or _ogg_is_cut(data):
        raise _refusal("is truncated: the file ends in the middle of its audio")
    try:
        container = av.open(io.BytesIO(data), "r", options=_OPEN_OPTIONS, metadata_errors="ignore")
    except (av.FFmpegError, OSError, ValueError) as error:
        raise _refusal(
            "is truncated or is not an audio file; send wav, mp3, flac, ogg, m4a or webm"
        ) from error
    try:
        with container:
            clip = _read(container, data, max_s)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise _refusal("is truncated or damaged: its audio cannot be decoded to the end") from error
    return _checked(clip), clip.rate


def _refusal(fault: str) -> InvalidRequestError:
    return InvalidRequestError(f"the reference audio {fault}", param="ref_audio")


def _read(container: InputContainer, data: bytes, max_s: float) -> _Clip:
    if not container.streams.audio:
        raise _refusal("has no audio track")
    stream = container.streams.audio[0]
    if stream.codec_context is None:
        raise _refusal("is in a codec that cannot be decoded; send wav, mp3, flac, ogg, m4a or webm")
    rate = stream.rate
    if rate not in _RATES:
        raise _refusal(f"is damaged, or its rate of {rate} Hz is outside {_RATES[0]}-{_RATES[-1]} Hz")
    blocks, count = [np.empty(0, np.float32)], 0
    for block in _mono_blocks(container, stream):
        count += len(block)
        if count > max_s * rate:
            raise _refusal(f"is too long: max_reference_s is {max_s:g}; a few seconds of speech are enough")
        blocks.append(block)
    return _Clip(np.concatenate(blocks), rate, _stated_s(container, stream, data))


def _mono_blocks(container: InputContainer, stream: av.AudioStream) -> Iterator[NDArray[np.float32]]:
    to_float = av.AudioResampler(format="flt", rate=stream.rate)
    for frame in container.decode(stream):
        for block in to_float.resample(frame):
            # [1, samples * channels], interleaved
            yield block.to_ndarray().reshape(block.samples, -1).mean(axis=1, dtype=np.float32)


def _stated_s(container: InputContainer, stream: av.AudioStream, data: bytes) -> float | None:
    """The duration that the file's header promises, if it has one."""
    names = set(container.format.name.split(","))
    if not (names & _STATE_THEIR_DURATION or ("mp3" in names and _has_frame_count(data))):
        return None
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if container.duration and len(container.streams) == 1:
        return container.duration / av.time_base
    return None


def _has_frame_count(mp3: bytes) -> bool:
    """Encoders put it in a first frame that they mark `Xing` or `Info`, after any ID3 tag."""
    tag_size = sum(byte << (7 * place) for place, byte in enumerate(reversed(mp3[6:10])))
    start = 10 + tag_size if mp3.startswith(b"ID3") else 0
    return any(mark in mp3[start : start + 64] for mark in (b"Xing", b"Info"))


def _riff_is_cut(data: bytes) -> bool:
    """FFmpeg reads a cut wav as a shorter one, which would no longer match its transcript."""
    if data[:4] != b"RIFF":
        return False
    position = 12
    while position + 8 <= len(data):
        size = int.from_bytes(data[position + 4 : position + 8], "little")
        if data[position : position + 4] == b"data":
            # A recorder that cannot seek back leaves a huge size, and some count the header in.
            return size < 0x7F000000 and size > len(data)
        position += 8 + size + size % 2
    return False


def _ogg_is_cut(data: bytes) -> bool:
    """True if the last page is shorter than its own table of segments says."""
    position = 0
    while data[position : position + 4] == b"OggS":
        table_start = position + 27
        if table_start > len(data):
            return True
        table_end = table_start + data[table_start - 1]
        position = table_end + sum(data[table_start:table_end])
    return position > len(data)


def _checked(clip: _Clip) -> NDArray[np.float32]:
    samples = clip.samples
    seconds = len(samples) / clip.rate
    if clip.stated_s is not None and seconds < clip.stated_s - _PADDING_S:
        raise _refusal(
            f"is truncated: its header promises {clip.stated_s:.1f} s, and it holds {seconds:.1f} s"
        )
    if seconds < MIN_REFERENCE_S:
        raise _refusal(f"is too short: {seconds:.2f} s, and cloning needs at least {MIN_REFERENCE_S} s")
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite(high - low):
        raise _refusal("is damaged: some of its samples are not numbers")
    if high - low < 2 * _SILENT_PEAK:
        raise _refusal("is silent")
    return samples / np.float32(max(1.0, high, -low))
