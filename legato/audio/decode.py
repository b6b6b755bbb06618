"""Reads a reference clip from the bytes of an ordinary audio file."""

import io
import itertools
from collections.abc import Iterator
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from legato.audio.truncation import is_truncated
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
_MOST_SKIPPED = 0.1
_DAMAGED = "is truncated or damaged: its audio cannot be decoded to the end"
# PyAV before 19 fails on tags that are not UTF-8, unless told not to. From 19 it has no such argument.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}


def decode_reference(data: bytes, *, max_bytes: int, max_s: float) -> tuple[NDArray[np.float32], int]:
    """Mono samples in -1..1, and the file's own sample rate."""
    if len(data) > max_bytes:
        raise _refusal(f"is too large: {len(data):,} bytes, and max_reference_bytes is {max_bytes:,}")
    if not data:
        raise _refusal("is empty")
    if is_truncated(data):
        raise _refusal("is truncated: the file ends in the middle of its audio")
    try:
        container = av.open(io.BytesIO(data), "r", options=_OPEN_OPTIONS, **_ANY_TAGS)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise _refusal(
            "is truncated or is not an audio file; send wav, mp3, flac, ogg, m4a or webm"
        ) from error
    try:
        with container:
            samples, rate = _read(container, max_s)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise _refusal(_DAMAGED) from error
    return _checked(samples, rate), rate


def _refusal(fault: str) -> InvalidRequestError:
    return InvalidRequestError(f"the reference audio {fault}", param="ref_audio")


def _read(container: InputContainer, max_s: float) -> tuple[NDArray[np.float32], int]:
    if not container.streams.audio:
        raise _refusal("has no audio track")
    stream = container.streams.audio[0]
    if stream.codec_context is None:
        raise _refusal("is in a codec that cannot be decoded; send wav, mp3, flac, ogg, m4a or webm")
    rate = stream.codec_context.sample_rate
    if rate not in _RATES:
        raise _refusal(f"is damaged, or its rate of {rate} Hz is outside {_RATES[0]}-{_RATES[-1]} Hz")
    blocks, count, reached_s = [np.empty(0, np.float32)], 0, 0.0
    # Joined files may change their format midway, and a resampler takes only one.
    for _, frames in itertools.groupby(_frames(container, stream), _format_of):
        to_float = av.AudioResampler(format="flt", rate=rate)
        for frame in frames:
            reached_s = max(reached_s, (frame.time or 0.0) + frame.samples / frame.rate)
            for block in to_float.resample(frame):
                count += block.samples
                # [1, samples * channels], interleaved
                blocks.append(block.to_ndarray().reshape(block.samples, -1).mean(axis=1, dtype=np.float32))
            if count > max_s * rate:
                raise _refusal(
                    f"is too long: max_reference_s is {max_s:g}; a few seconds of speech are enough"
                )
    # By timestamps too: a recording may start late, or have been paused.
    held_s, stated_s = max(reached_s, count / rate), _stated_s(container, stream)
    if held_s < stated_s - _PADDING_S:
        raise _refusal(f"is truncated: its header promises {stated_s:.1f} s, and it holds {held_s:.1f} s")
    return np.concatenate(blocks), rate


def _frames(container: InputContainer, stream: av.AudioStream) -> Iterator[av.AudioFrame]:
    """Like a player, it skips packets that are not audio, such as padding or a tag between joined files."""
    decoded = skipped = 0
    for packet in container.demux(stream):
        try:
            yield from stream.decode(packet)
            decoded += 1
        except av.InvalidDataError:
            skipped += 1
    if skipped > 1 + _MOST_SKIPPED * decoded:
        raise _refusal(_DAMAGED)


def _format_of(frame: av.AudioFrame) -> tuple[int, str, str]:
    return frame.rate, frame.layout.name, frame.format.name


def _stated_s(container: InputContainer, stream: av.AudioStream) -> float:
    """The duration that the file's header promises; 0 if it has none."""
    if not _STATE_THEIR_DURATION.intersection(container.format.name.split(",")):
        return 0.0
    if stream.duration and stream.time_base:
        return float(stream.duration * stream.time_base)
    if container.duration and len(container.streams) == 1:
        return container.duration / av.time_base
    return 0.0


def _checked(samples: NDArray[np.float32], rate: int) -> NDArray[np.float32]:
    seconds = len(samples) / rate
    if seconds < MIN_REFERENCE_S:
        raise _refusal(f"is too short: {seconds:.2f} s, and cloning needs at least {MIN_REFERENCE_S} s")
    low, high = float(samples.min()), float(samples.max())
    if not np.isfinite(high - low):
        raise _refusal("is damaged: some of its samples are not numbers")
    if high - low < 2 * _SILENT_PEAK:
        raise _refusal("is silent")
    return samples / np.float32(max(1.0, high, -low))
