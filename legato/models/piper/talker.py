"""Piper's talker: VITS from text to the vocoder's latents."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from legato.contract.settings import StageSettings
from legato.contract.talker import Spoken, Talker, TalkRequest
from legato.cpu.cores import Cores, shared_cores
from legato.cpu.kernels.processor import Processor, host
from legato.cpu.program import Program, release_spare_memory
from legato.errors import ConfigurationError, InvalidRequestError
from legato.models.piper.calibration import Calibrator
from legato.models.piper.networks import Delivery, Networks
from legato.models.piper.phonemes import load_phonemiser, sample_sentences
from legato.models.piper.reading import reading_of
from legato.models.piper.segment import PiperPrompt, TalkerSlot
from legato.models.piper.vocoder import build_vocoder
from legato.models.piper.voice import VoiceFiles, find_voice

_MAX_NOISE = 2.0
_FASTEST = 1.3  # skipping more latents than this loses sounds that stretching the audio keeps
# Voices that learnt from read sentences swallow a lone word before a full stop: "No." is heard as "Now".
_LONE_WORD = re.compile(r"\A([A-Za-z]{2,})\.\Z")


class PiperTalker(Talker[PiperPrompt, TalkerSlot]):
    """Turns a segment's text into latents for one voice model, with a core for each row of a step."""

    def __init__(
        self, voice: VoiceFiles, options: Mapping[str, Any], cores: Cores, target: Processor
    ) -> None:
        config = voice.config
        usual_noise = {"noise_scale": config.noise_scale, "noise_w": config.noise_w_scale}
        try:
            self._noise = _noise(usual_noise, options)
        except InvalidRequestError as error:
            raise ConfigurationError(error.message) from error
        self._voice, self._cores, self._fixed_gain = voice, cores, options.get("gain") is not None
        self._phonemiser = load_phonemiser(config)
        self._delivery = partial(Delivery, length_scale=config.length_scale)

        weights = voice.read_weights()
        self._networks = Networks(weights, target)
        samples = filter(None, map(self._phonemiser.passages, sample_sentences(config)))
        deliveries = [
            self._delivery(passages, 0, seed, **usual_noise) for seed, passages in enumerate(samples)
        ]
        if not deliveries:
            raise ConfigurationError(
                f"cannot phonemise for {voice.model.stem}: it has no ids for speech sounds"
            )
        self._calibrator = Calibrator(
            self._networks, Program(target, partial(build_vocoder, weights=weights)), deliveries
        )
        del weights
        if not self._fixed_gain:
            self._calibrator.gain(voice.speaker(""), cores)
        if self._fixed_gain or len(voice.speakers) == 1:
            self._calibrator.expect_no_more_speakers()
        release_spare_memory()
        self.capabilities = replace(
            reading_of(voice),
            native_speed=True,
            fastest_native_speed=_FASTEST,
            params=tuple(self._noise),
        )

    def prompt(self, request: TalkRequest) -> PiperPrompt:
        speaker, noise = self._voice.speaker(request.voice.name), _noise(self._noise, request.params)
        text = request.text
        if self._voice.language == "en" and not request.verbatim:
            text = _LONE_WORD.sub(r"\1!", text)
        passages = self._phonemiser.passages(text)
        delivery = self._delivery(
            passages, speaker, request.seed, slowdown=max(1.0, 1 / request.speed), **noise
        )
        # On one core, because the helpers belong to the steps.
        gain = 1.0 if self._fixed_gain else self._calibrator.gain(speaker, Cores(1))
        return PiperPrompt(request, delivery, gain)

    def open(self, prompt: PiperPrompt) -> TalkerSlot:
        return TalkerSlot(self._networks, self._calibrator.lookahead, self._cores, prompt)

    def step(self, work: Sequence[tuple[TalkerSlot, int]]) -> list[Spoken]:
        return self._cores.map(lambda row: row[0].speak(row[1]), work)

    def close(self, slot: TalkerSlot) -> None:
        """A slot holds nothing but its arrays."""


def load(settings: StageSettings) -> PiperTalker:
    return PiperTalker(find_voice(settings.model), settings.options, shared_cores(), host())


def _noise(defaults: Mapping[str, float], given: Mapping[str, Any]) -> dict[str, float]:
    scales = {key: given.get(key, default) for key, default in defaults.items()}
    for key, value in scales.items():
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MAX_NOISE:
            raise InvalidRequestError(f"{key} must be a number from 0 to {_MAX_NOISE:g}", param=key)
    return scales
