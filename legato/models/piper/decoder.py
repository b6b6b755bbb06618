"""Piper's decoder: the vocoder, streamed with carried state, and the level of its audio."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from legato.contract.decoder import Decoded, Decoder, DecodeRequest, Feed
from legato.contract.frames import FrameSpec
from legato.contract.settings import StageSettings
from legato.cpu.cores import Cores, shared_cores
from legato.cpu.kernels.processor import Processor, host
from legato.cpu.layers import Floats
from legato.cpu.program import Feeder, Program, release_spare_memory
from legato.errors import ConfigurationError
from legato.models.common.peaks import guard_peaks
from legato.models.piper.calibration import MAX_GAIN
from legato.models.piper.vocoder import BLOCK_FRAMES, build_vocoder, vocode
from legato.models.piper.voice import VoiceFiles, find_voice


class DecoderSlot:
    """One segment in the vocoder: the convolutions' history, and frames that are not yet decoded."""

    def __init__(self, feeder: Feeder, spec: FrameSpec, fixed_gain: float | None) -> None:
        self._feeder, self._spec, self._fixed_gain = feeder, spec, fixed_gain
        self._pending = spec.no_frames().latents
        self._gains = np.empty(0, np.float32)  # of the frames whose audio is still to come

    @property
    def wanted(self) -> int:
        """Once started, any frame releases audio, but part of a block costs as much as all of it."""
        return BLOCK_FRAMES if self._feeder.fed else self._spec.lookahead + 1 - len(self._pending)

    def decode(self, frames: Floats, last: bool) -> Decoded:
        self._pending = pending = np.concatenate([self._pending, frames])
        if not last and (not len(pending) or self._feeder.fed + len(pending) <= self._spec.lookahead):
            return Decoded(np.empty(0, np.float32))
        audio = vocode(self._feeder, pending[:, :-1], last=last).reshape(
            -1, int(self._spec.samples_per_frame)
        )
        gains = np.concatenate([self._gains, pending[:, -1]])
        self._pending, self._gains = pending[:0], gains[len(audio) :]
        gains = gains[: len(audio), None]
        if self._fixed_gain is None:
            return Decoded(guard_peaks((np.tanh(audio) * gains).ravel()), finished=last)
        # Before the model's closing tanh, which bends the peaks so that none clips.
        return Decoded(np.tanh(audio * (gains * self._fixed_gain)).ravel(), finished=last)


class PiperDecoder(Decoder[DecoderSlot]):
    """Turns latents into audio a chunk at a time, with the voice's HiFi-GAN vocoder."""

    def __init__(self, voice: VoiceFiles, gain: float | None, cores: Cores, target: Processor) -> None:
        """With no `gain`, the level is the one that the talker calibrated."""
        if gain is not None and not 0 < gain <= MAX_GAIN:
            raise ConfigurationError(f"gain must be above 0 and at most {MAX_GAIN:g}")
        self._voice, self._gain, self._cores = voice, gain, cores
        self.vocoder = Program(target, partial(build_vocoder, weights=voice.read_weights()))
        release_spare_memory()
        self.spec = FrameSpec(
            token_width=0,
            latent_width=self.vocoder.input_channels + 1,
            sample_rate=voice.config.sample_rate,
            samples_per_frame=self.vocoder.rate,
            lookahead=self.vocoder.lag,
            reach=2 * self.vocoder.lag,
            alignment=BLOCK_FRAMES,
        )

    def open(self, request: DecodeRequest) -> DecoderSlot:
        speaker = self._voice.speaker(request.voice.name)
        return DecoderSlot(Feeder(self.vocoder, speaker, self._cores), self.spec, self._gain)

    def wanted(self, slot: DecoderSlot) -> int:
        return slot.wanted

    def decode(self, work: Sequence[Feed[DecoderSlot]]) -> list[Decoded]:
        return self._cores.map(lambda feed: feed.slot.decode(feed.frames.latents, feed.last), work)

    def close(self, slot: DecoderSlot) -> None:
        """A slot holds nothing but its arrays."""


def load(settings: StageSettings) -> PiperDecoder:
    return PiperDecoder(find_voice(settings.model), settings.options.get("gain"), shared_cores(), host())
