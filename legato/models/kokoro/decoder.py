"""Kokoro's decoder. It normalises over a whole passage, so it makes all of one before it releases any.

Windows of a passage would each be normalised differently, and would not sound as the model does. The work is
cut into slices instead, between which a more urgent listener may take the cores.
"""

from collections.abc import Generator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from legato.contract.decoder import Decoded, Decoder, DecodeRequest, Feed
from legato.contract.pipeline import resolve
from legato.contract.settings import StageSettings
from legato.cpu.cores import Cores, shared_cores
from legato.cpu.kernels.processor import Processor, host
from legato.cpu.layers import Floats
from legato.cpu.program import release_spare_memory
from legato.models.common.peaks import guard_peaks
from legato.models.kokoro import FILES, GRAPH
from legato.models.kokoro.frames import FRAME_SAMPLES, SPEC
from legato.models.kokoro.passages import Passages
from legato.models.kokoro.vocoder import Vocoder
from legato.models.kokoro.weights import read_weights
from legato.nn.checkpoint import find_checkpoint

_CORES_FOR_A_ROW = 4
_NO_SAMPLES = np.empty(0, np.float32)


class DecoderSlot:
    def __init__(self, vocoder: Vocoder, cores: Cores, seed: int) -> None:
        self._vocoder, self._cores, self.passages = vocoder, cores, Passages(seed)
        self._running: Generator[float, None, Floats] | None = None

    @property
    def finished(self) -> bool:
        return self.passages.ended and not self.passages.ready

    def advance(self) -> Floats:
        """Runs one slice of the first passage that is ready. Returns its samples if that was the last."""
        passage = self.passages.ready[0]
        if passage.is_silent:
            samples = np.zeros(len(passage.latents) * FRAME_SAMPLES, np.float32)
        else:
            self._running = self._running or self._vocoder.vocode(
                passage.latents, passage.noise(), self._cores
            )
            try:
                next(self._running)
            except StopIteration as end:
                samples, self._running = guard_peaks(end.value), None
            else:
                return _NO_SAMPLES
        self.passages.ready.popleft()
        return samples

    def close(self) -> None:
        if self._running:
            self._running.close()


class CpuDecoder(Decoder[DecoderSlot]):
    """Gives the cores to the most urgent rows. To share them among all would only make every row late."""

    spec = SPEC

    def __init__(self, folder: Path, cores: Cores, target: Processor) -> None:
        with read_weights(folder / GRAPH) as weights:
            self.vocoder, self._cores = Vocoder(weights, target), cores
        release_spare_memory()

    def open(self, request: DecodeRequest) -> DecoderSlot:
        return DecoderSlot(self.vocoder, self._cores, request.seed)

    def wanted(self, slot: DecoderSlot) -> int:
        return 0 if slot.passages.ready else slot.passages.missing

    def decode(self, work: Sequence[Feed[DecoderSlot]]) -> list[Decoded]:
        for feed in work:
            feed.slot.passages.feed(feed.frames, feed.last)
        busy = [feed.slot for feed in work if feed.slot.passages.ready]
        busy = busy[: max(1, self._cores.count // _CORES_FOR_A_ROW)]
        made = dict(zip(busy, self._cores.map(DecoderSlot.advance, busy), strict=True))
        return [Decoded(made.get(feed.slot, _NO_SAMPLES), feed.slot.finished) for feed in work]

    def close(self, slot: DecoderSlot) -> None:
        slot.close()


def load(settings: StageSettings) -> Decoder[Any]:
    if settings.device != "cpu":
        return resolve("legato.models.kokoro.cuda.decoder:load")(settings)
    return CpuDecoder(find_checkpoint(settings.model, FILES), shared_cores(), host())
