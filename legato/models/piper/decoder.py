"""Piper's decoder: the vocoder, streamed with carried state."""

from collections.abc import Iterator, Sequence

import numpy as np

from legato.models.interface import Decoded, Decoder, DecodeRequest, Feed, FrameSpec, Samples
from legato.models.piper.cores import Cores, usable_cores
from legato.models.piper.program import Program, Stream
from legato.models.piper.vocoder import build_vocoder
from legato.models.piper.voice import VoiceFiles, find_voice
from legato.models.piper.weights import Weights
from legato.models.settings import StageSettings

_FIRST_RUN, _RUN = 9, 18


class Slot:
    def __init__(self, stream: Stream, spec: FrameSpec) -> None:
        self._stream, self._lookahead = stream, spec.lookahead
        self._pending = spec.no_frames().latents
        self._samples: list[Samples] = []
        self._ended = self._finished = False
        self._audible = False  # a segment of zeros is the talker's way to ask for silence

    @property
    def wanted(self) -> int:
        if self._ended:
            return 1 if self._finished else 0
        return max(0, (1 if self._stream.started else self._lookahead + 1) - len(self._pending))

    def add(self, feed: Feed["Slot"]) -> None:
        self._pending = np.concatenate([self._pending, feed.frames.latents])
        self._ended |= feed.last

    def work(self) -> Iterator[None]:
        while not self.wanted:
            yield
            size = _RUN if self._stream.started else self._lookahead + _FIRST_RUN
            latents, self._pending = self._pending[:size], self._pending[size:]
            self._finished = self._ended and not len(self._pending)
            if len(latents) or self._stream.started:
                self._audible |= bool(latents.any())
                self._samples.append(self._stream.push(latents, last=self._finished).ravel() * self._audible)

    def take(self) -> Decoded:
        samples, self._samples = np.concatenate([np.empty(0, np.float32), *self._samples]), []
        return Decoded(samples, self._finished)


class PiperDecoder(Decoder[Slot]):
    def __init__(self, voice: VoiceFiles, cores: Cores) -> None:
        weights = Weights(voice.model)
        self._voice, self._cores = voice, cores
        self._vocoder = Program(lambda graph: build_vocoder(graph, weights), cores)
        self._open_slots = 0
        audio = self._vocoder.output
        lookahead = audio.lag // audio.rate
        self.spec = FrameSpec(
            token_width=0,
            latent_width=self._vocoder.inputs[0].channels,
            sample_rate=voice.config.sample_rate,
            samples_per_frame=audio.rate,
            lookahead=lookahead,
            reach=2 * lookahead,
        )

    def open(self, request: DecodeRequest) -> Slot:
        slot = Slot(Stream(self._vocoder, self._voice.speaker(request.voice.name)), self.spec)
        self._open_slots += 1
        return slot

    def wanted(self, slot: Slot) -> int:
        return slot.wanted

    def decode(self, work: Sequence[Feed[Slot]]) -> list[Decoded]:
        for feed in work:
            feed.slot.add(feed)
        self._cores.run([feed.slot.work() for feed in work], lone=self._open_slots == 1)
        return [feed.slot.take() for feed in work]

    def close(self, slot: Slot) -> None:
        self._open_slots -= 1

    def shutdown(self) -> None:
        self._cores.shutdown()


def load(settings: StageSettings) -> PiperDecoder:
    return PiperDecoder(find_voice(settings.model), Cores(usable_cores()))
