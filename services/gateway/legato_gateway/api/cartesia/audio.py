"""Cartesia's output formats, which add float samples, any samples in a wav, and a volume to ours."""

import struct
from typing import Literal

import numpy as np

from legato.audio.encode import Encoder
from legato.audio.formats import Encoding

Container = Literal["raw", "wav", "mp3"]
SampleFormat = Literal["pcm_s16le", "pcm_f32le", "pcm_mulaw", "pcm_alaw"]

# Our encoding, wav's number for the format, and the bytes of a sample.
_SAMPLE_FORMATS = {
    "pcm_s16le": (Encoding.PCM, 1, 2),
    "pcm_f32le": (Encoding.PCM, 3, 4),
    "pcm_alaw": (Encoding.ALAW, 6, 1),
    "pcm_mulaw": (Encoding.MULAW, 7, 1),
}
_FULL_SCALE = 1 << 15


class CartesiaEncoder(Encoder):
    def __init__(
        self, container: Container, samples: SampleFormat, rate: int | None, volume: float, source_rate: int
    ) -> None:
        encoding, self._wav_tag, self._sample_bytes = _SAMPLE_FORMATS[samples]
        super().__init__(Encoding.MP3 if container == "mp3" else encoding, source_rate, rate)
        self._in_wav = container == "wav"
        self._as_float = samples == "pcm_f32le" and container != "mp3"
        self._volume = volume
        self._unsent_header = self.true_header()

    def encode(self, pcm: bytes) -> bytes:
        if self._volume != 1:
            louder = np.frombuffer(pcm, "<i2") * self._volume
            pcm = louder.round().clip(-_FULL_SCALE, _FULL_SCALE - 1).astype("<i2").tobytes()
        return self._convert(super().encode(pcm))

    def flush(self) -> bytes:
        return self._convert(super().flush())

    def finish(self) -> bytes:
        return self._convert(super().finish())

    def true_header(self) -> bytes:
        if not self._in_wav:
            return b""
        width, rate, size = self._sample_bytes, self.sample_rate, self.samples * self._sample_bytes
        layout = struct.pack(
            "<4sIHHIIHH", b"fmt ", 16, self._wav_tag, 1, rate, width * rate, width, 8 * width
        )
        return struct.pack("<4sI4s24s4sI", b"RIFF", 36 + size, b"WAVE", layout, b"data", size)

    def _convert(self, data: bytes) -> bytes:
        if self._as_float:
            data = (np.frombuffer(data, "<i2") / _FULL_SCALE).astype("<f4").tobytes()
        header, self._unsent_header = self._unsent_header, b""
        return header + data
