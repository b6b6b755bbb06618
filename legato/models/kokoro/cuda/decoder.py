"""Kokoro's decoder on a GPU. A step makes the next whole passage of as many segments as fit in a batch.

The source and the inverse transform stay on the host, and are the very code that the CPU path runs. The
source's phases jump by a turn at the least change in rounding, and the network hears that.
"""

from collections.abc import Sequence
from dataclasses import replace
from math import prod
from pathlib import Path

import numpy as np
import torch

from legato.contract.decoder import Decoded, Decoder, DecodeRequest, Feed
from legato.contract.settings import StageSettings
from legato.cpu.cores import shared_cores
from legato.cpu.layers import Floats
from legato.models.common.peaks import guard_peaks
from legato.models.kokoro import FILES, GRAPH, spectra
from legato.models.kokoro.cuda.batching import BatchLimits, lengths_of, padded_length, stacked
from legato.models.kokoro.cuda.vocoder import BatchVocoder
from legato.models.kokoro.frames import FRAME_SAMPLES, PITCH, SPEC
from legato.models.kokoro.passages import Passage, Passages
from legato.models.kokoro.weights import read_weights
from legato.nn.checkpoint import find_checkpoint
from legato.nn.device import Placement, place
from legato.nn.graphs import Graphed
from legato.nn.precision import tf32, wants_tf32
from legato.nn.transfer import downloads

_STEP_FRAMES = 2048  # 51 s of audio; a newcomer's first passage waits for the step in progress
_FRAME_BYTES = 3 << 19
"""For each frame of the largest step: a plain run, the graphs' pool, and every graph's inputs and output."""
_NO_SAMPLES = np.empty(0, np.float32)


class CudaDecoder(Decoder[Passages]):
    """Kokoro's decoder in PyTorch. Slots live on the host, so the card's memory limits only a step's size."""

    spec = SPEC

    def __init__(self, folder: Path, placement: Placement, settings: StageSettings) -> None:
        self._device = placement.device
        with read_weights(folder / GRAPH) as weights:
            self._source, vocoder = spectra.Source(weights), BatchVocoder(weights, self._device)
            free_bytes = replace(placement, state_cap_bytes=None).state_bytes(reserve=vocoder.layers.nbytes)
            self._limits = BatchLimits(settings.max_num_seqs, min(free_bytes // _FRAME_BYTES, _STEP_FRAMES))
            self._vocode = Graphed(
                tf32(wants_tf32(settings, placement))(vocoder), self._device, not settings.enforce_eager
            )
            # The largest comes first, so that the others find room in its pool.
            shapes = sorted(self._limits.shapes(), key=prod, reverse=True) if self._vocode.enabled else []
            blank = np.zeros((1, SPEC.latent_width), np.float32), np.zeros((1, 2 * spectra.BINS), np.float32)
            for rows, length in shapes or [(1, 1)]:
                self._run([blank[0]], [blank[1]], rows, length)
        self._vocode.seal()

    def open(self, request: DecodeRequest) -> Passages:
        return Passages(request.seed)

    def wanted(self, slot: Passages) -> int:
        return 0 if slot.ready else slot.missing

    def decode(self, work: Sequence[Feed[Passages]]) -> list[Decoded]:
        made: dict[Passages, Floats] = {}
        lengths: dict[Passages, int] = {}
        for feed in work:
            slot = feed.slot
            slot.feed(feed.frames, feed.last)
            if slot.ready and slot.ready[0].is_silent:
                made[slot] = np.zeros(len(slot.ready.popleft().latents) * FRAME_SAMPLES, np.float32)
            elif slot.ready:
                lengths[slot] = len(slot.ready[0].latents)
        if batch := self._limits.choose(lengths):
            made |= zip(batch, self._speak([slot.ready.popleft() for slot in batch]), strict=True)
        slots = [feed.slot for feed in work]
        return [Decoded(made.get(slot, _NO_SAMPLES), slot.ended and not slot.ready) for slot in slots]

    def close(self, slot: Passages) -> None:
        """A slot holds nothing but its arrays."""

    def _speak(self, passages: Sequence[Passage]) -> list[Floats]:
        def source_of(passage: Passage) -> Floats:
            return spectra.analyse(self._source(passage.latents[:, PITCH].ravel(), passage.noise()))

        latents, sources = [passage.latents for passage in passages], shared_cores().map(source_of, passages)
        rows, length = self._limits.padded_rows(len(passages)), padded_length(max(map(len, latents)))
        made = self._run(latents, sources, rows, length)
        trimmed = [spectrum[: len(source)] for spectrum, source in zip(made, sources, strict=False)]
        return shared_cores().map(lambda spectrum: guard_peaks(spectra.synthesise(spectrum)), trimmed)

    def _run(self, latents: Sequence[Floats], sources: Sequence[Floats], rows: int, length: int) -> Floats:
        inputs = stacked(latents, rows, length), stacked(sources, rows, length * spectra.FRAME_ROWS + 1)
        with downloads(self._device) as download:
            return download(self._vocode(*inputs, lengths_of(latents, rows)))


def load(settings: StageSettings) -> CudaDecoder:
    # The network is always float32. A half dtype only allows TF32, and every card has float16.
    return CudaDecoder(find_checkpoint(settings.model, FILES), place(settings, torch.float16), settings)
