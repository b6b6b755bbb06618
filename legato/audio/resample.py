"""Changes the sample rate of audio that arrives in pieces."""

import numpy as np
import soxr


class Resampler:
    """Resamples mono s16le. The filter's state carries over, so the pieces leave no seams."""

    def __init__(self, source_rate: int, rate: int) -> None:
        # In floats, because soxr dithers integers at random and one seed must give one audio.
        self._stream = None if rate == source_rate else soxr.ResampleStream(source_rate, rate, 1, "float32")

    def process(self, pcm: bytes, *, last: bool = False) -> bytes:
        """`last` also releases the audio held back. More may follow it."""
        if self._stream is None:
            return pcm
        samples = self._stream.resample_chunk(np.frombuffer(pcm, "<i2").astype(np.float32), last=last)
        if last:
            self._stream.clear()
        return bytes(np.rint(samples).clip(-32768, 32767).astype("<i2"))
