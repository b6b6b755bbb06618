"""The talker's networks, and what each makes of one segment."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from legato.cpu.cores import Cores
from legato.cpu.kernels.processor import Processor
from legato.cpu.layers import Floats
from legato.cpu.program import Feeder, Program
from legato.models.piper import flow, noise
from legato.models.piper.durations import DurationPredictor
from legato.models.piper.encoder import PhonemeEncoder
from legato.models.piper.phonemes import Passage
from legato.models.piper.weights import VoiceWeights

# Each run of the flow reads all its weights, which takes as long as multiplying some 100 frames by them.
_BLOCK_FRAMES = 48 * flow.TILE


@dataclass(frozen=True, eq=False)
class Delivery:
    """Everything that a segment's latents depend on."""

    passages: Sequence[Passage]
    speaker: int
    seed: int
    noise_scale: float
    noise_w: float
    length_scale: float
    slowdown: float = 1.0
    """Lengthens the durations after they are rounded up. `length_scale` comes before, and so is not exact."""


@dataclass(frozen=True, eq=False)
class Alignment:
    """A segment's encoded phonemes, and the frames that each one lasts for."""

    text: Floats  # [ids, channels], encoded
    ends: NDArray[np.intp]  # [ids]: the frame at which each stops

    @property
    def frames(self) -> int:
        return int(self.ends[-1])


class Networks:
    """The talker's three networks: the text encoder, the duration predictor and the flow."""

    def __init__(self, weights: VoiceWeights, target: Processor) -> None:
        self.encoder = PhonemeEncoder(weights, target)
        self.durations = DurationPredictor(weights, target)
        self.flow = Program(target, partial(flow.build_flow, weights=weights))

    def align(self, delivery: Delivery, cores: Cores) -> Generator[int, None, Alignment]:
        """Yields the cost of each layer on the way, in ids, so that the caller may pause there."""
        texts, durations = [], []
        for index, passage in enumerate(delivery.passages):
            text = self.encoder.embed(passage.ids)
            for layer in self.encoder.layers:
                text = layer(text, delivery.speaker, cores)
                yield len(text)
            draw = noise.duration_noise(delivery.seed, index, len(text)) * delivery.noise_w
            durations.append(self.durations.predict(text, draw, delivery.speaker, cores))
            texts.append(text)
        frames = np.ceil(np.concatenate(durations) * delivery.length_scale)
        return Alignment(np.concatenate(texts), np.ceil(frames.cumsum() * delivery.slowdown).astype(np.intp))


class Latents:
    """A segment's latents from some frame on, made a block at a time as they are asked for."""

    def __init__(
        self,
        networks: Networks,
        delivery: Delivery,
        alignment: Alignment,
        cores: Cores,
        start: int,
        first_block: int,
    ) -> None:
        self._networks, self._delivery, self._alignment, self._cores = networks, delivery, alignment, cores
        self._flow, lag = Feeder(networks.flow, delivery.speaker, cores), networks.flow.lag
        self._origin = max(0, start - lag)  # a flow that starts midway needs its whole reach again
        self._ready = np.empty((0, networks.flow.channels), np.float32)
        self._ready_from = self._origin
        self._feed(start + first_block + lag)

    @property
    def made(self) -> int:
        """The frame before which all are ready."""
        return self._ready_from + len(self._ready)

    def advance(self) -> None:
        """Makes the next block. Blocks are always the same, and so is their rounding."""
        self._feed(self._origin + self._flow.fed + _BLOCK_FRAMES)

    def pick(self, frames: NDArray[np.intp]) -> Floats:
        """Frames that are ready, in order. Those before them are dropped."""
        self._ready, self._ready_from = self._ready[frames[0] - self._ready_from :], int(frames[0])
        return self._ready[frames - self._ready_from]

    def _feed(self, stop: int) -> None:
        start, total = self._origin + self._flow.fed, self._alignment.frames
        latents = self._flow.push(self._prior(start, min(stop, total)), last=stop >= total)
        self._ready = np.concatenate([self._ready, latents])

    def _prior(self, start: int, stop: int) -> Floats:
        ids = np.searchsorted(self._alignment.ends, np.arange(start, stop), side="right")
        delivery = self._delivery
        statistics = self._networks.encoder.statistics(
            self._alignment.text[ids[0] : ids[-1] + 1], 0, self._cores
        )
        mean, log_deviation = np.hsplit(statistics, 2)
        draw = noise.latent_noise(delivery.seed, start, stop, mean.shape[1])
        draw *= (delivery.noise_scale * np.exp(log_deviation))[ids - ids[0]]
        return draw + mean[ids - ids[0]]
