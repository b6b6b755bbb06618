"""Kokoro's talker on a GPU. A step predicts the next passage of as many segments as fit in a batch."""

from collections import deque
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from legato.contract.settings import StageSettings
from legato.contract.talker import Spoken
from legato.cpu.layers import Floats
from legato.models.kokoro import FILES, GRAPH
from legato.models.kokoro.cuda.batching import BatchLimits, lengths_of, mask_of, padded_length, stacked
from legato.models.kokoro.cuda.predictor import BatchPredictor
from legato.models.kokoro.frames import SPEC, STYLE_CHANNELS, TEXT_CHANNELS
from legato.models.kokoro.phonemes import MAX_TOKENS
from legato.models.kokoro.segment import KokoroPrompt, Prediction, Segment
from legato.models.kokoro.talker import KokoroTalker
from legato.models.kokoro.weights import read_weights
from legato.nn.checkpoint import find_checkpoint
from legato.nn.device import place
from legato.nn.precision import tf32
from legato.nn.transfer import downloads, upload

_STEP_TOKENS = 2048
_TOKEN_FRAMES = 3  # a little over the mean


class TalkerSlot:
    """One segment: its passages that wait for a batch, and then the frames that it hands out."""

    def __init__(self, prompt: KokoroPrompt) -> None:
        self.prompt, self.waiting = prompt, deque(prompt.passages())
        self.predictions: list[Prediction] = []
        self._segment: Segment | None = None

    def speak(self, wanted: int) -> Spoken:
        if self.waiting:
            return Spoken(SPEC.no_frames())
        self._segment = self._segment or Segment(self.prompt, self.predictions)
        return self._segment.take(wanted)


class CudaTalker(KokoroTalker[TalkerSlot]):
    """Kokoro's talker in PyTorch. It avoids TF32, in which a duration could round differently on failover."""

    def __init__(self, folder: Path, device: torch.device, rows: int) -> None:
        self._device, self._limits = device, BatchLimits(rows, _STEP_TOKENS)
        with read_weights(folder / GRAPH) as weights:
            self._predictor = BatchPredictor(weights, device)
            # A trial run reports a missing weight as the file's fault.
            self._predict([np.zeros(3, np.int64)], [np.zeros(2 * STYLE_CHANNELS, np.float32)], [1])
        super().__init__(folder, self._predictor.symbols)
        if device.type == "cuda":
            self._plan_convolutions()

    def open(self, prompt: KokoroPrompt) -> TalkerSlot:
        return TalkerSlot(prompt)

    def step(self, work: Sequence[tuple[TalkerSlot, int]]) -> list[Spoken]:
        if batch := self._limits.choose({slot: len(slot.waiting[0][0]) for slot, _ in work if slot.waiting}):
            ids, styles = zip(*(slot.waiting.popleft() for slot in batch), strict=True)
            speeds = [slot.prompt.request.speed for slot in batch]
            for slot, prediction in zip(batch, self._predict(ids, styles, speeds), strict=True):
                slot.predictions.append(prediction)
        return [slot.speak(wanted) for slot, wanted in work]

    @torch.inference_mode()
    @tf32(False)
    def _plan_convolutions(self) -> None:
        """cuDNN plans a convolution when it first meets its shape, and no request should wait for that."""
        most_tokens = padded_length(MAX_TOKENS)
        for rows, steps in BatchLimits(self._limits.rows, _STEP_TOKENS * _TOKEN_FRAMES).shapes():
            mask = torch.ones(rows, steps, 1, device=self._device)
            if steps <= most_tokens:
                self._predictor.text(mask[..., 0].long(), mask)
            if steps <= most_tokens * _TOKEN_FRAMES:
                manner = mask.new_zeros(rows, STYLE_CHANNELS)
                self._predictor.contours(mask.expand(-1, -1, TEXT_CHANNELS), mask, manner)

    @torch.inference_mode()
    @tf32(False)
    def _predict(
        self, passages: Sequence[NDArray[np.int64]], styles: Sequence[Floats], speeds: Sequence[float]
    ) -> list[Prediction]:
        """The host waits twice, since the durations set the shape of what follows them."""
        device, rows = self._device, self._limits.padded_rows(len(passages))

        def padded(indices: Sequence[NDArray[np.int64]]) -> tuple[torch.Tensor, torch.Tensor]:
            steps = padded_length(max(map(len, indices)))
            mask = mask_of(upload(lengths_of(indices, rows), device), steps)
            return upload(stacked(indices, rows, steps), device), mask

        manner = upload(stacked([style[STYLE_CHANNELS:] for style in styles], rows, STYLE_CHANNELS), device)
        with downloads(device) as download:
            ids, mask = padded(passages)
            prosody, predicted = self._predictor.rhythm(ids, mask, manner)
            lengths, text = download(predicted), download(self._predictor.text(ids, mask))
        durations = [
            np.maximum(np.rint(lengths[row, : len(passage)] / speeds[row]), 1).astype(np.intp)
            for row, passage in enumerate(passages)
        ]
        tokens = [np.arange(len(each)).repeat(each) for each in durations]  # of each frame
        with downloads(device) as download:
            indices, mask = padded(tokens)
            prosody = prosody.gather(1, indices[..., None].expand(-1, -1, prosody.shape[-1]))
            contours = download(self._predictor.contours(prosody, mask, manner))

        def latents(row: int) -> Floats:
            frames = len(tokens[row])
            timbre = np.broadcast_to(styles[row][:STYLE_CHANNELS], (frames, STYLE_CHANNELS))
            return np.hstack([text[row, tokens[row]], contours[row, :frames], timbre])

        return [Prediction(each, latents(row)) for row, each in enumerate(durations)]


def load(settings: StageSettings) -> CudaTalker:
    device = place(settings, torch.float32).device
    return CudaTalker(find_checkpoint(settings.model, FILES), device, settings.max_num_seqs)
