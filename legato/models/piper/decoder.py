"""Piper's decoder: the vocoder, streamed with carried state."""

from collections.abc import Sequence

import numpy as np

from legato.models.interface import Decoded, Decoder, DecodeRequest, Feed, FrameSpec
from legato.models.piper.cores import Cores, usable_cores
from legato.models.piper.program import Program, Stream, release_spare_memory
from legato.models.piper.vocoder import BLOCK_FRAMES, build_vocoder
from legato.models.piper.voice import VoiceFiles, find_voice
from legato.models.piper.weights import Floats
from legato.models.settings import StageSettings

_RUN_FRAMES = 4 * BLOCK_FRAMES  # a longer run would outgrow the processor's cache


class Slot:
    def __init__(self, stream: Stream, spec: FrameSpec) -> None:
        self._stream, self._lookahead = stream, spec.lookahead
        self._pending = spec.no_frames().latents
        self._audible = False  # a segment of zeros is the talker's way to ask for silence

    @property
    def wanted(self) -> int:
        """Once started, any frame releases audio, but part of a block costs as much as all of it."""
        return BLOCK_FRAMES if self._stream.started else self._lookahead + 1 - len(self._pending)

    def decode(self, latents: Floats, last: bool) -> Decoded:
        self._audible |= bool(latents.any())
        pending = np.concatenate([self._pending, latents])
        pieces = [np.empty((0, 1), np.float32)]
        if self._stream.started or len(pending) > (0 if last else self._lookahead):
            first = _RUN_FRAMES if self._stream.started else self._lookahead + BLOCK_FRAMES
            *runs, final = np.split(pending, range(first, len(pending), _RUN_FRAMES))
            pieces += [self._stream.push(run, last=False) for run in runs]
            if last or len(final):
                pieces.append(self._stream.push(final, last=last))
            pending = pending[:0]
        self._pending = pending
        return Decoded(np.concatenate(pieces).ravel() * self._audible, finished=last)


class PiperDecoder(Decoder[Slot]):
    def __init__(self, voice: VoiceFiles, cores: Cores) -> None:
        self._voice, self._cores = voice, cores
        self._vocoder = Program(lambda graph: build_vocoder(graph, voice.read_weights()), cores.count)
        release_spare_memory()
        self._open_slots = 0
        audio = self._vocoder.output
        lookahead = audio.lag // audio.rate
        self.spec = FrameSpec(
            token_width=0,
            latent_width=self._vocoder.input.channels,
            sample_rate=voice.config.sample_rate,
            samples_per_frame=audio.rate,
            lookahead=lookahead,
            reach=2 * lookahead,
            alignment=BLOCK_FRAMES,
        )

    def open(self, request: DecodeRequest) -> Slot:
        slot = Slot(Stream(self._vocoder, self._voice.speaker(request.voice.name)), self.spec)
        self._open_slots += 1
        return slot

    def wanted(self, slot: Slot) -> int:
        return slot.wanted

    def decode(self, work: Sequence[Feed[Slot]]) -> list[Decoded]:
        self._vocoder.spread = self._open_slots == 1
        return self._cores.map(lambda feed: feed.slot.decode(feed.frames.latents, feed.last), work)

    def close(self, slot: Slot) -> None:
        self._open_slots -= 1

    def shutdown(self) -> None:
        self._cores.shutdown()


def load(settings: StageSettings) -> PiperDecoder:
    return PiperDecoder(find_voice(settings.model), Cores(usable_cores()))
