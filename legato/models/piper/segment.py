"""One segment in the talker: phonemes and durations for all of it, and then latents a block at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from legato.contract.frames import Frames
from legato.contract.talker import Finish, Spoken, TalkRequest, TextTiming
from legato.models.piper import flow, noise
from legato.models.piper.cores import Cores
from legato.models.piper.durations import DurationPredictor
from legato.models.piper.encoder import TextEncoder
from legato.models.piper.phonemes import Passage
from legato.models.piper.program import Program, Stream
from legato.models.piper.weights import Floats, Weights

_FIRST_BLOCK = 22  # frames: a first chunk, and the decoder's lookahead
_SHORTEST_BLOCK = 6 * flow.TILE  # each run of the flow reads all its weights, however short it is
_ENCODING_SLICE = 700  # ids times layers in one step: about half of a long sentence
_SILENT_FRAMES = 18


class Networks:
    def __init__(self, weights: Weights, cores: Cores) -> None:
        self.encoder = TextEncoder(weights, cores)
        self.durations = DurationPredictor(weights, cores)
        self.flow = Program(partial(flow.build_flow, weights=weights))


@dataclass(frozen=True, eq=False)
class PiperPrompt:
    request: TalkRequest
    passages: Sequence[Passage]
    speaker: int
    length_scale: float
    noise_scale: float
    noise_w: float


class TalkerSlot:
    def __init__(self, networks: Networks, prompt: PiperPrompt) -> None:
        self._networks, self._prompt = networks, prompt
        self._flow, self._lag = Stream(networks.flow, prompt.speaker), networks.flow.output.lag
        self._aligning = self._align()
        self._text = np.empty((0, 0), np.float32)  # [phonemes, channels], encoded
        self._phoneme_at = np.zeros(_SILENT_FRAMES, np.intp)  # [frames], a row of `_text` for each
        self._ready = np.empty((0, networks.flow.output.channels), np.float32)  # made, and not yet sent
        self._timings: tuple[TextTiming, ...] = ()  # not yet sent
        self._sent = 0 if prompt.request.resume is None else len(prompt.request.resume)
        self._fed = max(0, self._sent - self._lag)  # a resumed segment feeds the flow its whole reach again

    def speak(self, frames: int) -> Spoken:
        """One step: a slice of the encoding or, once that is done, at most one block of the flow."""
        spent = 0
        for cost in self._aligning:
            if (spent := spent + cost) >= _ENCODING_SLICE:
                return Spoken(Frames.of_latents(self._ready))

        total, cap = len(self._phoneme_at), self._prompt.request.max_frames
        end = total if cap is None else min(total, cap)
        frames = max(0, min(frames, end - self._sent))
        if (lacking := frames - len(self._ready)) > 0:
            self._ready = np.concatenate([self._ready, self._block(lacking)])
        latents, self._ready = self._ready[:frames], self._ready[frames:]
        self._sent += len(latents)
        finish = Finish.STOPPED if end == total else Finish.CAPPED
        timings, self._timings = self._timings, ()
        return Spoken(Frames.of_latents(latents), finish if self._sent >= end else None, timings)

    def _align(self) -> Iterator[int]:
        """Sets `_text` and `_phoneme_at`, and yields the cost of each layer on the way."""
        prompt, texts, durations = self._prompt, [], []
        for index, ids in enumerate(passage.ids for passage in prompt.passages):
            text = self._networks.encoder.embed(ids)
            for layer in range(self._networks.encoder.depth):
                text = self._networks.encoder.layer(layer, text)
                yield len(ids)
            draw = noise.duration_noise(prompt.request.seed, index, len(ids)) * prompt.noise_w
            durations.append(self._networks.durations.predict(text, draw, prompt.speaker))
            texts.append(text)
        if texts:
            frames = np.ceil(np.concatenate(durations) * prompt.length_scale)
            # Piper scales durations before it rounds them up, which loses much of a change of speed.
            ends = np.ceil(frames.cumsum() / prompt.request.speed).astype(np.intp)
            self._text = np.concatenate(texts)
            self._phoneme_at = np.repeat(np.arange(len(ends)), np.diff(ends, prepend=0))
            self._timings = tuple(_timings(prompt.passages, [0, *ends.tolist()]))

    def _block(self, wanted: int) -> Floats:
        """The next latents. Blocks are whole tiles, so their rounding does not depend on `wanted`."""
        if not self._prompt.passages:
            # The model would mumble. Frames of zeros tell the decoder to keep silent.
            return np.zeros((wanted, self._ready.shape[1]), np.float32)
        if self._flow.started:
            known, stop = 0, self._fed + max(wanted + -wanted % flow.TILE, _SHORTEST_BLOCK)
        else:
            known, stop = self._sent - self._fed, self._sent + _FIRST_BLOCK + self._lag
        start, self._fed = self._fed, min(stop, len(self._phoneme_at))
        return self._flow.push(self._prior(start, self._fed), last=stop >= len(self._phoneme_at))[known:]

    def _prior(self, start: int, stop: int) -> Floats:
        phonemes, rows = np.unique(self._phoneme_at[start:stop], return_inverse=True)
        mean, log_deviation = np.hsplit(self._networks.encoder.statistics(self._text[phonemes])[rows], 2)
        draw = noise.latent_noise(self._prompt.request.seed, start, stop, mean.shape[1])
        return mean + draw * self._prompt.noise_scale * np.exp(log_deviation)


def _timings(passages: Sequence[Passage], starts: Sequence[int]) -> Iterator[TextTiming]:
    """`starts` holds each id's first frame, and then the end."""
    for passage in passages:
        for word in passage.words:
            yield TextTiming(
                word.text.start, word.text.stop, starts[word.phonemes.start], starts[word.phonemes.stop]
            )
        starts = starts[len(passage.ids) :]
