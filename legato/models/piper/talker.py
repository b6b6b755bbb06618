"""Piper's talker: phonemes and durations for the whole segment, then latents a block at a time."""

from collections.abc import Generator, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from legato.errors import ConfigurationError, InvalidRequestError
from legato.models.interface import Capabilities, Finish, Frames, Spoken, Talker, TalkRequest
from legato.models.piper import noise
from legato.models.piper.cores import Cores, usable_cores
from legato.models.piper.durations import DurationPredictor
from legato.models.piper.encoder import TextEncoder
from legato.models.piper.flow import build_flow
from legato.models.piper.phonemes import Phonemiser
from legato.models.piper.program import Program, Stream
from legato.models.piper.voice import VoiceFiles, find_voice
from legato.models.piper.weights import Floats, Weights
from legato.models.settings import StageSettings

# The flow's blocks, in frames. The first covers a first chunk and the decoder's lookahead. Later ones are
# longer, because each run reads all the weights. They ignore what a step asks for, so rounding does too.
_FIRST_BLOCKS, _BLOCK = (24, 36), 72
_SILENT_FRAMES = 18
_MAX_NOISE = 2.0


@dataclass(frozen=True)
class Variation:
    noise_scale: float
    noise_w: float

    def updated(self, values: Mapping[str, Any]) -> "Variation":
        given = {key: values[key] for key in ("noise_scale", "noise_w") if key in values}
        for key, value in given.items():
            if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MAX_NOISE:
                raise InvalidRequestError(f"{key} must be a number from 0 to {_MAX_NOISE:g}", param=key)
        return replace(self, **given)


@dataclass(frozen=True, eq=False)
class Script:
    request: TalkRequest
    passages: Sequence[NDArray[np.int64]]
    speaker: int
    variation: Variation


@dataclass(eq=False)
class Slot:
    work: Iterator[Spoken | None]
    """Each item is one short piece of work: a block of frames, or None on the way to the first."""
    ready: Floats  # [frames, width], made and not yet asked for
    finish: Finish | None = None
    """How the segment ends, once `ready` holds its last frame."""

    def fill(self, frames: int) -> Iterator[None]:
        while len(self.ready) < frames and self.finish is None:
            yield
            if (block := next(self.work)) is not None:
                self.ready = np.concatenate([self.ready, block.frames.latents])
                self.finish = block.finish

    def take(self, frames: int) -> Spoken:
        taken, self.ready = self.ready[:frames], self.ready[frames:]
        return Spoken(Frames.of_latents(taken), None if len(self.ready) else self.finish)


class PiperTalker(Talker[Script, Slot]):
    def __init__(self, voice: VoiceFiles, options: Mapping[str, Any], cores: Cores) -> None:
        config = voice.config
        try:
            self._variation = Variation(config.noise_scale, config.noise_w_scale).updated(options)
        except InvalidRequestError as error:
            raise ConfigurationError(f"hf_overrides: {error.message}") from error
        self._voice, self._cores = voice, cores
        self._phonemiser = Phonemiser(config)
        weights = Weights(voice.model)
        self._encoder = TextEncoder(weights, cores)
        self._durations = DurationPredictor(weights, cores)
        self._flow = Program(lambda graph: build_flow(graph, weights), cores)
        self._open_slots = 0
        self.capabilities = Capabilities(
            max_segment_chars=400,
            voices=tuple(voice.speakers),
            native_speed=True,
            params=("noise_scale", "noise_w"),
            language=config.espeak_voice.partition("-")[0],
        )

    def prompt(self, request: TalkRequest) -> Script:
        speaker = self._voice.speaker(request.voice.name)
        variation = self._variation.updated(request.params)
        return Script(request, self._phonemiser.passages(request.text), speaker, variation)

    def open(self, prompt: Script) -> Slot:
        self._open_slots += 1
        return Slot(self._speak(prompt), np.empty((0, self._flow.output.channels), np.float32))

    def step(self, work: Sequence[tuple[Slot, int]]) -> list[Spoken]:
        self._cores.run([slot.fill(frames) for slot, frames in work], lone=self._open_slots == 1)
        return [slot.take(frames) for slot, frames in work]

    def close(self, slot: Slot) -> None:
        self._open_slots -= 1

    def shutdown(self) -> None:
        self._cores.shutdown()

    def _speak(self, script: Script) -> Iterator[Spoken | None]:
        request = script.request
        # The model mumbles when it has no phonemes. Frames of zeros tell the decoder to keep silent.
        alignment = (yield from self._align(script)) if script.passages else None
        total = _SILENT_FRAMES if alignment is None else len(alignment[1])
        lag, width = self._flow.output.lag, self._flow.output.channels
        end = total if request.max_frames is None else min(total, request.max_frames)
        finish = Finish.STOPPED if end == total else Finish.CAPPED
        made = 0 if request.resume is None else len(request.resume)
        if alignment is None or made >= end:
            yield Spoken(Frames.of_latents(np.zeros((max(0, end - made), width), np.float32)), finish)
            return

        text, phoneme_at = alignment
        flow = Stream(self._flow, script.speaker)
        fed = max(0, made - lag)  # a resumed segment feeds the flow its whole reach again
        known = made - fed
        for block in chain(_FIRST_BLOCKS, repeat(_BLOCK)):
            stop = min(made + block + lag, total)
            phonemes = phoneme_at[fed:stop]
            statistics = self._encoder.statistics(text[phonemes[0] : phonemes[-1] + 1])
            mean, log_deviation = np.hsplit(statistics[phonemes - phonemes[0]], 2)
            draw = noise.latent_noise(request.seed, fed, stop, width) * script.variation.noise_scale
            latents = flow.push(mean + draw * np.exp(log_deviation), last=stop == total)[known:][: end - made]
            fed, made, known = stop, made + len(latents), 0
            yield Spoken(Frames.of_latents(latents), finish if made == end else None)

    def _align(self, script: Script) -> Generator[None, None, tuple[Floats, NDArray[np.intp]]]:
        """The encoded phonemes `[phonemes, width]`, and the phoneme that each frame speaks."""
        texts, durations = [], []
        for index, ids in enumerate(script.passages):
            texts.append((yield from self._encoder.encode(ids)))
            draw = noise.duration_noise(script.request.seed, index, len(ids)) * script.variation.noise_w
            durations.append((yield from self._durations.predict(texts[-1], draw, script.speaker)))
        frames = np.ceil(np.concatenate(durations) * self._voice.config.length_scale)
        # Piper scales durations before it rounds them up, which loses much of a change of speed.
        ends = np.ceil(frames.cumsum() / script.request.speed).astype(np.intp)
        return np.concatenate(texts), np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))


def load(settings: StageSettings) -> PiperTalker:
    return PiperTalker(find_voice(settings.model), settings.options, Cores(usable_cores()))
