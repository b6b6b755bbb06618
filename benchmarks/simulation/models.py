"""Models that compute nothing, and charge the card what the real ones do."""

import random
from dataclasses import dataclass, replace

import numpy as np

from legato.contract.capabilities import Capabilities
from legato.contract.decoder import Decoded, Decoder
from legato.contract.frames import Frames, FrameSpec
from legato.contract.model import MemoryUse
from legato.contract.talker import Finish, Spoken, Talker
from legato.contract.voices import Voice
from legato.models.cosyvoice3 import geometry
from legato.models.cosyvoice3.flow_scheduler import FlowScheduler
from legato.nn.ladders import ladder, rung

_SPEECH_S_PER_CHAR = 0.078  # so that the load generator's sentences last 7.5 s, as those measured did
_SAMPLE_RATE = 1000  # only lengths matter
_USUAL_SEGMENT_S = 7.5
_VOICE_TOKENS = 125
_FLOW_HOST_S = 0.004
"""A step of CosyVoice3's code2wav took about this much longer in service than its passes do on the card."""


@dataclass(frozen=True)
class Price:
    """Seconds of the card for a pass: a fixed part, and a part for each unit of work in it."""

    fixed: float
    each: float

    def of(self, units):
        return self.fixed + self.each * units if units else 0.0


@dataclass(frozen=True)
class Shape:
    """A model's deploy file, its frames, and what its passes cost."""

    deploy: str
    frame_s: float
    talker: Price
    """For each row, or for each frame if the talker is not autoregressive."""
    prefill: Price
    """For each segment of the usual length."""
    decoder: Price
    """For each frame, or for each block if the decoder has `pages`."""
    decoder_prompt: Price = Price(0.0, 0.0)
    """For each segment that begins in a cloned voice."""
    talker_rows: int | None = None
    decoder_rows: int | None = None
    lookahead: int = 0
    pages: int = 0
    autoregressive: bool = True


# The prices are `benchmarks.cost`'s, scaled to the steps that an H100 timed at start-up. The rows are
# those that `auto` chose there, and the pages are what 88% of that card holds.
COSYVOICE3 = Shape(
    "cosyvoice3",
    frame_s=0.04,
    talker=Price(0.00106, 0.000003),
    prefill=Price(0.0007, 0.00043),
    decoder=Price(0.00895, 0.00151),
    talker_rows=512,
    decoder_rows=16,
    lookahead=geometry.TOKENS_AHEAD,
    pages=760,
)
VOXCPM2 = Shape(
    "voxcpm2",
    frame_s=0.16,
    talker=Price(0.0061, 0.00015),
    prefill=Price(0.002, 0.00026),
    decoder=Price(0.00035, 0.000062),
    decoder_prompt=Price(0.00068, 0.000185),
    talker_rows=256,
    decoder_rows=64,
)
SHAPES = {shape.deploy: shape for shape in (COSYVOICE3, VOXCPM2)}


def _padded(rows, max_rows):
    """The size of the CUDA graph that holds them."""
    return rung(ladder(max_rows), rows) if max_rows and rows else rows


@dataclass
class Progress:
    """In frames."""

    given: int = 0
    made: int = 0
    begun: bool = False


class PricedTalker(Talker):
    capabilities = Capabilities(max_segment_chars=300)

    def __init__(self, shape, process):
        self._shape, self._process, self.max_rows = shape, process, shape.talker_rows
        self.autoregressive = shape.autoregressive

    def prompt(self, request):
        self._process.compute(self._process.machine.prompt_s)
        length_s = len(request.text) * _SPEECH_S_PER_CHAR * random.Random(request.seed).uniform(0.8, 1.2)
        return Progress(max(1, round(length_s / self._shape.frame_s)), len(request.resume or ()))

    def open(self, prompt):
        return prompt

    def step(self, work):
        shape, process = self._shape, self._process
        counts = [min(most, slot.given - slot.made) for slot, most in work]
        process.prepare(len(work))
        begun_s = shape.frame_s * sum(slot.given for slot, _ in work if not slot.begun)
        seconds = shape.prefill.of(begun_s / _USUAL_SEGMENT_S)
        if shape.autoregressive:  # a row that stops runs on until the step ends
            passes = range(max(most for _, most in work))
            rows = (sum(most > number for _, most in work) for number in passes)
            seconds += sum(shape.talker.of(_padded(count, self.max_rows)) for count in rows)
        else:
            seconds += shape.talker.of(sum(counts))
        process.launch(seconds)
        process.wait()
        for (slot, _), count in zip(work, counts, strict=True):
            slot.made, slot.begun = slot.made + count, True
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
    """Decodes any number of frames."""

    def __init__(self, shape, process):
        self._shape, self._process, self.max_rows = shape, process, shape.decoder_rows
        self._samples = round(_SAMPLE_RATE * shape.frame_s)
        self.spec = FrameSpec(1, 0, _SAMPLE_RATE, self._samples, shape.lookahead, None)

    def open(self, request):
        return Progress()

    def wanted(self, slot):
        return slot.made + 1 + self._shape.lookahead - slot.given if slot.begun else 0

    def decode(self, work):
        prompts_s = self._shape.decoder_prompt.of(sum(not feed.slot.begun for feed in work))
        released = [self._release(feed) for feed in work]
        frames = sum(released) * _padded(len(work), self.max_rows) / len(work)
        self._charge(len(work), prompts_s + self._shape.decoder.of(frames))
        return [self._audio(frames, feed.last) for frames, feed in zip(released, work, strict=True)]

    def close(self, slot):
        pass

    def _release(self, feed):
        slot, before = feed.slot, feed.slot.made
        slot.given, slot.begun = slot.given + len(feed.frames), True
        slot.made = slot.given if feed.last else max(before, slot.given - self._shape.lookahead)
        return slot.made - before

    def _charge(self, rows, seconds):
        self._process.prepare(rows)
        if seconds:
            self._process.launch(seconds)
            self._process.wait()

    def _audio(self, frames, finished):
        return Decoded(np.full(frames * self._samples, 0.5, np.float32), finished)


class PagedDecoder(PricedDecoder):
    """CosyVoice3's code2wav, with its real bookkeeping of blocks and pages."""

    def __init__(self, shape, process):
        super().__init__(shape, process)
        self.spec = FrameSpec(1, 0, _SAMPLE_RATE, self._samples, shape.lookahead, None, geometry.BLOCK_TOKENS)
        self._scheduler = FlowScheduler(shape.pages, shape.decoder_rows, first_block_tokens=15)
        arrays = {
            "tokens": np.zeros(_VOICE_TOKENS, np.int32),
            "mel": np.zeros((_VOICE_TOKENS * geometry.FRAMES_PER_TOKEN, geometry.MEL_BINS), np.float32),
            "speaker": np.zeros(geometry.SPEAKER_WIDTH, np.float32),
        }
        self._voice = Voice(key="shared by all", arrays=arrays)

    def open(self, request):
        return self._scheduler.open(replace(request, voice=self._voice))

    def wanted(self, slot):
        return slot.missing

    def decode(self, work):
        for feed in work:
            self._scheduler.feed(feed.slot, [0] * len(feed.frames), feed.last)
        released, seconds = {feed.slot: 0 for feed in work}, 0.0
        for rows in self._scheduler.plan(list(released)):
            seconds += self._shape.decoder.of(_padded(len(rows), self.max_rows))
            for row in rows:
                released[row.segment] += len(row.block.heard) // geometry.FRAMES_PER_TOKEN
        self._process.compute(_FLOW_HOST_S * bool(seconds))
        self._charge(len(work), seconds)
        return [self._audio(frames, slot.solved) for slot, frames in released.items()]

    def close(self, slot):
        self._scheduler.close(slot)

    def memory(self):
        return MemoryUse(self._scheduler.pages_used, self._scheduler.pages)
