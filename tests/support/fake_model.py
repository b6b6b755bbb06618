"""A model that costs nothing and whose audio can be computed, for tests of everything around models.

A word such as `frames_25` sets a segment's length, `kaboom` breaks the talker, and `nope` fails the request.
A segment with the word `wide` takes two of the talker's slots.
A model whose name ends in `cannot-clone` stores no voices.
One that is a path ending in `.gate` loads once that exists.
A further voice is a model named like `de-16000`, for its language and its sample rate.
A frame's samples depend on its neighbours, the seed and the voice, so any slip at a seam changes them.
"""

import re
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from legato.contract.capabilities import Capabilities
from legato.contract.decoder import Decoded, Decoder
from legato.contract.frames import Frames, FrameSpec
from legato.contract.talker import Finish, Spoken, Talker, TextTiming
from legato.contract.voices import PreparedVoice
from legato.errors import ConfigurationError, OverloadedError, SynthesisError

BEFORE, AFTER = 3, 1
SPEC = FrameSpec(1, 0, 24_000, 960, lookahead=AFTER, reach=BEFORE + AFTER, vocab_size=1000)


@dataclass
class Talk:
    text: str
    tokens: np.ndarray
    capped: bool
    made: int
    timings: tuple


class FakeTalker(Talker):
    def __init__(self, settings):
        invents = settings.options.get("invents_voice", False)
        self.capabilities = Capabilities(
            300,
            voices=("plain",),
            max_speaker_clips=0 if settings.model.endswith("cannot-clone") else 1,
            params=("timed",),
            language=_voice(settings)[0],
            invents_voice=invents,
        )
        self._frames_per_step = settings.options.get("frames_per_step", 1000)
        self._room = settings.options.get("talker_slots", 10_000)
        self._cap = settings.sampling.get("max_tokens")

    def prepare_voice(self, source):
        mark = np.array([len(source.clips[0].samples) % 997])
        return PreparedVoice({"mark": mark}, {"mark": mark})

    def prompt(self, request):
        asked = re.search(r"frames_(\d+)", request.text)
        length = int(asked[1]) if asked else len(request.text) * 7 // 4
        kept = min(length, request.max_frames or length, self._cap or length)
        tokens = np.random.default_rng([request.seed, _mark(request.voice)]).integers(1000, size=(length, 1))
        made = 0 if request.resume is None else len(request.resume)
        words = re.finditer(r"\S+", request.text) if request.params.get("timed") else ()
        timings = tuple(
            TextTiming(*word.span(), word.start() * 7 // 4, word.end() * 7 // 4) for word in words
        )
        return Talk(request.text, tokens[:kept].astype(np.int32), kept < length, made, timings)

    def open(self, prompt):
        if self._room < _slots(prompt):
            raise OverloadedError("no slot is free")
        self._room -= _slots(prompt)
        return prompt

    def step(self, work):
        return [self._advance(talk, most) for talk, most in work]

    def _advance(self, talk, most):
        if "kaboom" in talk.text:
            raise RuntimeError("the device is on fire")
        if "nope" in talk.text:
            return SynthesisError("the model said nope")
        tokens = talk.tokens[talk.made : talk.made + min(most, self._frames_per_step)]
        talk.made += len(tokens)
        finish = Finish.CAPPED if talk.capped else Finish.STOPPED
        timings, talk.timings = talk.timings, ()
        return Spoken(Frames.of_tokens(tokens), finish if talk.made == len(talk.tokens) else None, timings)

    def close(self, slot):
        self._room += _slots(slot)


@dataclass(eq=False)
class Decode:
    salt: int
    window: list = field(default_factory=lambda: [0] * BEFORE)


class FakeDecoder(Decoder):
    def __init__(self, settings):
        self.spec = replace(SPEC, sample_rate=_voice(settings)[1])
        self._room = settings.options.get("decoder_slots", 10_000)
        self._step_s = settings.options.get("step_s", 0.0)
        self._open = set()

    def open(self, request):
        if len(self._open) == self._room:
            raise OverloadedError("no slot is free")
        self._open.add(slot := Decode(request.seed % 1000 + _mark(request.voice)))
        return slot

    def wanted(self, slot):
        return BEFORE + AFTER + 1 - len(slot.window)

    def decode(self, work):
        if self._step_s:
            time.sleep(self._step_s)
        return [self._decode(feed) for feed in work]

    def _decode(self, feed):
        window = feed.slot.window + feed.frames.tokens[:, 0].tolist() + [0] * (AFTER if feed.last else 0)
        span = BEFORE + AFTER + 1
        sums = np.convolve(window, np.arange(1, span + 1), "valid") if len(window) >= span else np.empty(0)
        feed.slot.window = window[len(sums) :]
        levels = 0.1 + (sums + feed.slot.salt) % 1000 / 2000
        return Decoded(np.repeat(levels, int(SPEC.samples_per_frame)).astype(np.float32), feed.last)

    def close(self, slot):
        self._open.remove(slot)


def _voice(settings):
    if settings.model == "missing":
        raise ConfigurationError("there is no model named missing")
    while settings.model.endswith(".gate") and not Path(settings.model).exists():
        time.sleep(0.05)
    named = re.match(r"(\w+)-(\d+)", settings.model)
    return (named[1], int(named[2])) if named else ("", SPEC.sample_rate)


def _slots(talk):
    return 2 if "wide" in talk.text else 1


def _mark(voice):
    return int(voice.arrays["mark"][0]) if voice.arrays else 0
