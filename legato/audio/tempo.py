"""Changes the speed of audio and keeps its pitch, with FFmpeg's `atempo`."""

import av
import av.filter
import numpy as np

_SLOWEST_STEP = 0.5
_FASTEST_STEP = 2.0  # beyond this, atempo skips samples rather than blend them
_BLOCK_BYTES = 1024
"""What atempo makes of a signal depends on the blocks that it comes in, so they are all one size."""


class Stretcher:
    """Time-stretches mono s16le. The output does not depend on where the input was cut."""

    def __init__(self, sample_rate: int, speed: float) -> None:
        self._sample_rate = sample_rate
        self._speed = speed
        self._graph: av.filter.Graph | None = None
        self._unsent = b""
        self._samples_in = 0
        self._samples_out = 0

    def process(self, pcm: bytes) -> bytes:
        if self._speed == 1 or not pcm:
            return pcm
        self._samples_in += len(pcm) // 2
        pcm = self._unsent + pcm
        whole = len(pcm) - len(pcm) % _BLOCK_BYTES
        self._unsent = pcm[whole:]
        return b"".join(self._run(pcm[at : at + _BLOCK_BYTES]) for at in range(0, whole, _BLOCK_BYTES))

    def finish(self) -> bytes:
        """The audio held back, which brings the length to the input's over `speed`. More may follow it."""
        missing = max(0, round(self._samples_in / self._speed) - self._samples_out)
        tail = b""
        while len(tail) < 2 * missing:
            tail += self.process(bytes(_BLOCK_BYTES))
        self._graph, self._unsent = None, b""
        self._samples_in = self._samples_out = 0
        return tail[: 2 * missing]

    def _run(self, pcm: bytes) -> bytes:
        if self._graph is None:
            self._graph = self._build_graph()
        frame = av.AudioFrame.from_ndarray(np.frombuffer(pcm, "<i2")[None], format="s16", layout="mono")
        frame.sample_rate = self._sample_rate
        self._graph.push(frame)
        parts = []
        while True:
            try:
                stretched = self._graph.pull()
            except av.BlockingIOError:
                break
            assert isinstance(stretched, av.AudioFrame)
            self._samples_out += stretched.samples
            parts.append(stretched.to_ndarray().tobytes())
        return b"".join(parts)

    def _build_graph(self) -> av.filter.Graph:
        steps = [self._speed] if _SLOWEST_STEP <= self._speed <= _FASTEST_STEP else [self._speed**0.5] * 2
        graph = av.filter.Graph()
        graph.link_nodes(
            graph.add("abuffer", f"sample_rate={self._sample_rate}:sample_fmt=s16:channel_layout=mono"),
            *(graph.add("atempo", str(step)) for step in steps),
            graph.add("abuffersink"),
        ).configure()
        return graph
