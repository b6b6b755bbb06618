"""Models that compute nothing, and charge a time-sliced device what a real one might."""

import asyncio
import math
import random
from dataclasses import dataclass

import numpy as np

from legato.contract.capabilities import Capabilities
from legato.contract.decoder import Decoded, Decoder
from legato.contract.frames import Frames, FrameSpec
from legato.contract.talker import Finish, Spoken, Talker

_SPEECH_S_PER_CHAR = 0.07
_SAMPLE_RATE = 1000  # only lengths matter
_JITTER = 0.15
_STALL_EVERY_S = 30.0  # of the device's work
_STALL_RANGE_S = (0.05, 0.15)
_USUAL_SEGMENT_S = 5.0


@dataclass(frozen=True)
class Price:
    """Seconds of the device: for a step, for a second of audio in it, and for a second of a new segment.

    The services fit a straight line to these. The bill is not one: see `Device.charge`.
    """

    step: float
    audio: float
    prefill: float = 0.0


@dataclass(frozen=True)
class Shape:
    """A kind of model: its deploy file, its frames and its costs."""

    deploy: str
    frame_s: float
    talker: Price
    decoder: Price
    lookahead: int = 0
    first_block: int = 1
    block: int = 1
    autoregressive: bool = True
    padded: bool = True
    """Batches are padded to a power of two, as for CUDA graphs."""


# A talker step is mostly fixed cost. A decoder step is ten solver passes over each row's block of a second.
BLOCK_DECODER = Shape(
    "cosyvoice3",
    frame_s=0.04,
    talker=Price(0.003, 0.0025, 0.002),
    decoder=Price(0.030, 0.070),
    lookahead=3,
    first_block=15,
    block=25,
)
# The talker solves a flow for every patch, and the decoder is a light VAE.
HEAVY_TALKER = Shape("voxcpm2", frame_s=0.16, talker=Price(0.016, 0.05, 0.003), decoder=Price(0.003, 0.008))
# Piper: a prefill for each sentence, frames by the hundred, and little to gain from batching.
SMALL_ON_CPU = Shape(
    "piper",
    frame_s=0.012,
    talker=Price(0.002, 0.005, 0.004),
    decoder=Price(0.002, 0.028),
    lookahead=13,
    autoregressive=False,
    padded=False,
)
SHAPES = {"a block decoder": BLOCK_DECODER, "a heavy talker": HEAVY_TALKER, "a small model": SMALL_ON_CPU}


class Device:
    """Steps that run at the same time share it equally."""

    def __init__(self, slowness, rng):
        self.slowness, self._rng = slowness, rng
        self._loop = asyncio.get_running_loop()
        self._left_s, self._counted_at, self._timer = {}, 0.0, None

    def charge(self, price, rows_s, begun_s=(), *, padded):
        """With steps at batch buckets, prefills that grow faster than their text, jitter, and rare stalls."""
        padding = 2 ** math.ceil(math.log2(len(rows_s))) / len(rows_s) if padded else 1
        prefills_s = sum(length_s * (1 + length_s / _USUAL_SEGMENT_S) / 2 for length_s in begun_s)
        seconds = price.step + price.audio * padding * sum(rows_s) + price.prefill * prefills_s
        seconds *= self.slowness * self._rng.lognormvariate(0, _JITTER)
        if self._rng.random() < seconds / _STALL_EVERY_S:
            seconds += self._rng.uniform(*_STALL_RANGE_S)
        self._loop.launch(self, seconds)

    def run(self, seconds, on_done):
        self._count()
        self._left_s[on_done] = seconds
        self._await_next()

    def _count(self):
        now = self._loop.time()
        for step in self._left_s:
            self._left_s[step] -= (now - self._counted_at) / len(self._left_s)
        self._counted_at = now

    def _await_next(self):
        if self._timer:
            self._timer.cancel()
        if self._left_s:
            step = min(self._left_s, key=self._left_s.get)
            self._timer = self._loop.call_later(self._left_s[step] * len(self._left_s), self._finish, step)

    def _finish(self, step):
        self._count()
        del self._left_s[step]
        self._await_next()
        step()


@dataclass
class Progress:
    """In frames."""

    given: int = 0
    made: int = 0


class PricedTalker(Talker):
    capabilities = Capabilities(max_segment_chars=300)

    def __init__(self, shape, device):
        self._shape, self._device = shape, device

    def prompt(self, request):
        length_s = len(request.text) * _SPEECH_S_PER_CHAR * random.Random(request.seed).uniform(0.8, 1.2)
        return Progress(max(1, round(length_s / self._shape.frame_s)), len(request.resume or ()))

    def open(self, prompt):
        return prompt

    def step(self, work):
        shape = self._shape
        counts = [1 if shape.autoregressive else min(most, slot.given - slot.made) for slot, most in work]
        begun_s = [shape.frame_s * slot.given for slot, _ in work if not slot.made]
        rows_s = [shape.frame_s * count for count in counts]
        self._device.charge(shape.talker, rows_s, begun_s, padded=shape.padded)
        for (slot, _), count in zip(work, counts, strict=True):
            slot.made += count
        return [
            Spoken(
                Frames.of_tokens(np.zeros((count, 1), np.int32)),
                Finish.STOPPED if slot.made == slot.given else None,
            )
            for (slot, _), count in zip(work, counts, strict=True)
        ]

    def close(self, slot):
        pass


class PricedDecoder(Decoder):
    def __init__(self, shape, device):
        self._shape, self._device = shape, device
        self._samples = round(_SAMPLE_RATE * shape.frame_s)
        self.spec = FrameSpec(1, 0, _SAMPLE_RATE, self._samples, shape.lookahead, None, shape.block)

    def open(self, request):
        return Progress()

    def wanted(self, slot):
        return self._next_edge(slot) + self._shape.lookahead - slot.given

    def decode(self, work):
        released = [self._release(feed) for feed in work]
        if any(released):
            rows_s = [frames * self._shape.frame_s for frames in released if frames]
            self._device.charge(self._shape.decoder, rows_s, padded=self._shape.padded)
        return [
            Decoded(np.full(frames * self._samples, 0.5, np.float32), feed.last)
            for frames, feed in zip(released, work, strict=True)
        ]

    def close(self, slot):
        pass

    def _next_edge(self, slot):
        return slot.made + (self._shape.block if slot.made else self._shape.first_block)

    def _release(self, feed):
        slot, before = feed.slot, feed.slot.made
        slot.given += len(feed.frames)
        while self.wanted(slot) <= 0:
            slot.made = self._next_edge(slot)
        if feed.last:
            slot.made = slot.given
        return slot.made - before
