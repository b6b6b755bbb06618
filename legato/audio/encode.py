"""Encodes PCM that is still arriving as one file, and hands out its bytes as soon as they exist."""

import struct
from dataclasses import dataclass, field
from fractions import Fraction

import av
import numpy as np

from legato.audio.formats import Encoding
from legato.audio.resample import Resampler

_UNKNOWN_SIZE = 0xFFFFFFFF
_MAX_BIT_RATE = 256_000  # Opus refuses more for one channel
_FLAC_COUNT_END = 26
"""STREAMINFO's 36-bit count of samples ends at this byte of the file."""
_FULL_SCALE = 1 << 15
# Wav's number for each kind of sample, and the bytes of one.
_WAV_SAMPLES = {Encoding.PCM: (1, 2), Encoding.WAV: (1, 2), Encoding.ALAW: (6, 1), Encoding.MULAW: (7, 1)}
_WAV_FLOATS = (3, 4)


@dataclass(frozen=True)
class _Recipe:
    container: str
    codec: str
    bits_per_sample: float = 0
    container_options: dict[str, str] = field(default_factory=dict)
    codec_options: dict[str, str] = field(default_factory=dict)


# The options keep FFmpeg from holding audio back: no bit reservoir, a page for each packet, short blocks.
_RECIPES = {
    Encoding.MP3: _Recipe(
        "mp3", "libmp3lame", 3, {"write_xing": "0", "id3v2_version": "0"}, {"reservoir": "0"}
    ),
    Encoding.OPUS: _Recipe("ogg", "libopus", 2, {"page_duration": "20000"}, {"application": "lowdelay"}),
    Encoding.AAC: _Recipe("adts", "aac", 3, {}, {"aac_coder": "fast"}),
    Encoding.FLAC: _Recipe("flac", "flac", 0, {"metadata_header_padding": "0"}, {"frame_size": "512"}),
    Encoding.MULAW: _Recipe("mulaw", "pcm_mulaw"),
    Encoding.ALAW: _Recipe("alaw", "pcm_alaw"),
}


class Encoder:
    """Encodes mono s16le at `source_rate`. What its methods return, joined, is one file."""

    def __init__(
        self,
        encoding: Encoding,
        source_rate: int,
        sample_rate: int | None = None,
        *,
        bit_rate: int | None = None,
        volume: float = 1.0,
        as_float: bool = False,
        in_wav: bool = False,
    ) -> None:
        """A lossy codec takes the nearest `bit_rate` that it has. The default goes by the sample rate.

        `volume` is a gain that clips. `as_float` turns PCM into f32le. `in_wav` gives PCM or G.711 a header.
        """
        self.encoding = encoding
        self.media_type = (Encoding.WAV if in_wav else encoding).media_type
        self.sample_rate = encoding.carried_rate(sample_rate or source_rate)
        self.samples = 0
        """Encoded so far, at `sample_rate`."""
        self._resampler = Resampler(source_rate, self.sample_rate)
        self._codec = _Codec(_RECIPES[encoding], self.sample_rate, bit_rate) if encoding in _RECIPES else None
        self._volume, self._as_float = volume, as_float
        self._in_wav = in_wav or encoding is Encoding.WAV
        self._start = b""
        self._padded_to = 0

    @property
    def is_slow(self) -> bool:
        """A call may take milliseconds, and so belongs on a thread."""
        return self._codec is not None

    def encode(self, pcm: bytes) -> bytes:
        if self._volume != 1:
            louder = np.frombuffer(pcm, "<i2") * self._volume
            pcm = louder.round().clip(-_FULL_SCALE, _FULL_SCALE - 1).astype("<i2").tobytes()
        return self._emit(self._write(self._resampler.process(pcm)))

    def flush(self) -> bytes:
        """Release all the audio so far. A codec that works in blocks gets silence to fill them."""
        data = self._write(self._resampler.process(b"", last=True))
        if self._codec is not None and self.samples > self._padded_to:
            heard = self.samples
            while self._codec.released < heard:
                data += self._write(bytes(2 * self._codec.block))
            self._padded_to = self.samples
        return self._emit(data)

    def finish(self) -> bytes:
        data = self._write(self._resampler.process(b"", last=True))
        return self._emit(data if self._codec is None else data + self._codec.close())

    def true_header(self) -> bytes:
        """After `finish`: bytes to write over the start of the file, so that it states its length."""
        if self._in_wav:
            return self._wav_header(self.samples)
        if self.encoding is Encoding.FLAC:
            return (int.from_bytes(self._start) | self.samples).to_bytes(_FLAC_COUNT_END)
        return b""

    def _write(self, pcm: bytes) -> bytes:
        self.samples += len(pcm) // 2
        if self._as_float:
            return (np.frombuffer(pcm, "<i2") / _FULL_SCALE).astype("<f4").tobytes()
        return pcm if self._codec is None else self._codec.write(pcm)

    def _emit(self, data: bytes) -> bytes:
        if not self._start:
            if self._in_wav:
                data = self._wav_header(_UNKNOWN_SIZE) + data
            self._start = data[:_FLAC_COUNT_END]
        return data

    def _wav_header(self, samples: int) -> bytes:
        tag, width = _WAV_FLOATS if self._as_float else _WAV_SAMPLES[self.encoding]
        rate, size = self.sample_rate, width * samples
        riff = struct.pack("<4sI4s", b"RIFF", min(36 + size, _UNKNOWN_SIZE), b"WAVE")
        layout = struct.pack("<4sIHHIIHH", b"fmt ", 16, tag, 1, rate, width * rate, width, 8 * width)
        return riff + layout + struct.pack("<4sI", b"data", min(size, _UNKNOWN_SIZE))


class _Sink:
    """A file that FFmpeg cannot seek in, so that it never goes back to bytes that have been sent."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, data: bytes) -> int:
        self._parts.append(bytes(data))
        return len(data)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


class _Codec:
    def __init__(self, recipe: _Recipe, rate: int, bit_rate: int | None) -> None:
        self._sink = _Sink()
        options = {"flush_packets": "1", "fflags": "+bitexact", **recipe.container_options}
        self._container = av.open(self._sink, "w", format=recipe.container, container_options=options)
        stream = self._container.add_stream(recipe.codec, rate, recipe.codec_options, layout="mono")
        assert isinstance(stream, av.AudioStream)
        if recipe.bits_per_sample and bit_rate:
            stream.codec_context.bit_rate = min(bit_rate, _MAX_BIT_RATE)
        elif recipe.bits_per_sample:
            steps = round(recipe.bits_per_sample * rate / 8000)
            stream.codec_context.bit_rate = 8000 * min(max(steps, 4), 12)  # 32 to 96 kb/s
        self._stream = stream
        self._rate = rate
        self._written = 0
        # The Ogg muxer keeps its last two pages, in case one of them has to be marked as the end.
        self._packets_held = 2 if recipe.container == "ogg" else 0
        self.released = 0
        """Samples that a listener can decode from the bytes so far."""

    @property
    def block(self) -> int:
        return self._stream.codec_context.frame_size

    def write(self, pcm: bytes) -> bytes:
        if pcm:
            frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, "<i2")[None], format="s16", layout="mono")
            frame.sample_rate = self._rate
            frame.time_base = Fraction(1, self._rate)
            frame.pts = self._written
            self._written += frame.samples
            self._mux(frame)
        return self._sink.take()

    def close(self) -> bytes:
        self._container.start_encoding()
        self._mux(None)
        self._container.close()
        return self._sink.take()

    def _mux(self, frame: av.AudioFrame | None) -> None:
        for packet in self._stream.encode(frame):
            if packet.pts is not None and packet.duration:
                end = (packet.pts + packet.duration) * packet.time_base * self._rate
                self.released = max(0, round(end) - self._packets_held * self.block)
            self._container.mux(packet)
