"""Piper's decoder: the vocoder, streamed with carried state."""

from collections.abc import Sequence

import numpy as np

from legato.contract.decoder import Decoded, Decoder, DecodeRequest, Feed
from legato.contract.frames import FrameSpec
from legato.contract.settings import StageSettings
from legato.errors import ConfigurationError
from legato.models.piper.cores import Cores, usable_cores
from legato.models.piper.program import release_spare_memory
from legato.models.piper.vocoder import BLOCK_FRAMES, Vocoder, VocoderStream
from legato.models.piper.voice import VoiceFiles, find_voice
from legato.models.piper.weights import Floats

_MAX_GAIN = 8.0
_RUN_FRAMES = 4 * BLOCK_FRAMES  # a longer run would outgrow the processor's cache


class Slot:
    def __init__(self, stream: VocoderStream, spec: FrameSpec) -> None:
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
        pieces = [np.empty(0, np.float32)]
        if self._stream.started or len(pending) > (0 if last else self._lookahead):
            first = _RUN_FRAMES if self._stream.started else self._lookahead + BLOCK_FRAMES
            *runs, final = np.split(pending, range(first, len(pending), _RUN_FRAMES))
            pieces += [self._stream.push(run, last=False) for run in runs]
            if last or len(final):
                pieces.append(self._stream.push(final, last=last))
            pending = pending[:0]
        self._pending = pending
        return Decoded(np.concatenate(pieces) * self._audible, finished=last)


class PiperDecoder(Decoder[Slot]):
    def __init__(self, voice: VoiceFiles, gain: float, cores: Cores) -> None:
        if not 0 < gain <= _MAX_GAIN:
            raise ConfigurationError(f"gain must be above 0 and at most {_MAX_GAIN:g}")
        self._voice, self._cores = voice, cores
        self._vocoder = Vocoder(voice.read_weights(), gain)
        release_spare_memory()
        lookahead = self._vocoder.lag // self._vocoder.rate
        self.spec = FrameSpec(
            token_width=0,
            latent_width=self._vocoder.width,
            sample_rate=voice.config.sample_rate,
            samples_per_frame=self._vocoder.rate,
            lookahead=lookahead,
            reach=2 * lookahead,
            alignment=BLOCK_FRAMES,
        )

    def open(self, request: DecodeRequest) -> Slot:
        speaker = self._voice.speaker(request.voice.name)
        return Slot(VocoderStream(self._vocoder, speaker, self._cores), self.spec)

    def wanted(self, slot: Slot) -> int:
        return slot.wanted

    def decode(self, work: Sequence[Feed[Slot]]) -> list[Decoded]:
        return self._cores.map(lambda feed: feed.slot.decode(feed.frames.latents, feed.last), work)

    def close(self, slot: Slot) -> None:
        """A slot holds nothing but its arrays."""

    def shutdown(self) -> None:
        self._cores.shutdown()


def load(settings: StageSettings) -> PiperDecoder:
    return PiperDecoder(find_voice(settings.model), settings.options.get("gain", 1.0), Cores(usable_cores()))
