"""Piper's talker: VITS from text to the vocoder's latents."""

from collections.abc import Mapping, Sequence
from typing import Any

from legato.contract.capabilities import Capabilities
from legato.contract.settings import StageSettings
from legato.contract.talker import Spoken, Talker, TalkRequest
from legato.contract.text import TextNeeds
from legato.errors import ConfigurationError, InvalidRequestError
from legato.models.piper.cores import Cores, usable_cores
from legato.models.piper.phonemes import EspeakPhonemiser, load_phonemiser
from legato.models.piper.program import release_spare_memory
from legato.models.piper.segment import Networks, PiperPrompt, TalkerSlot
from legato.models.piper.voice import VoiceFiles, find_voice

_MAX_NOISE = 2.0


class PiperTalker(Talker[PiperPrompt, TalkerSlot]):
    def __init__(self, voice: VoiceFiles, options: Mapping[str, Any], cores: Cores) -> None:
        config = voice.config
        try:
            self._noise = _noise(
                {"noise_scale": config.noise_scale, "noise_w": config.noise_w_scale}, options
            )
        except InvalidRequestError as error:
            raise ConfigurationError(error.message) from error
        self._voice, self._cores = voice, cores
        self._phonemiser = load_phonemiser(config)
        self._networks = Networks(voice.read_weights(), cores)
        release_spare_memory()
        self.capabilities = Capabilities(
            max_segment_chars=400,
            voices=tuple(voice.speakers),
            native_speed=True,
            params=tuple(self._noise),
            language=voice.language,
            text=TextNeeds(ipa=isinstance(self._phonemiser, EspeakPhonemiser)),
        )

    def prompt(self, request: TalkRequest) -> PiperPrompt:
        return PiperPrompt(
            request,
            speaker=self._voice.speaker(request.voice.name),
            length_scale=self._voice.config.length_scale,
            **_noise(self._noise, request.params),
            passages=self._phonemiser.passages(request.text),
        )

    def open(self, prompt: PiperPrompt) -> TalkerSlot:
        return TalkerSlot(self._networks, prompt)

    def step(self, work: Sequence[tuple[TalkerSlot, int]]) -> list[Spoken]:
        return self._cores.map(lambda row: row[0].speak(row[1]), work)

    def close(self, slot: TalkerSlot) -> None:
        """A slot holds nothing but its arrays."""

    def shutdown(self) -> None:
        self._cores.shutdown()


def load(settings: StageSettings) -> PiperTalker:
    return PiperTalker(find_voice(settings.model), settings.options, Cores(usable_cores()))


def _noise(defaults: Mapping[str, float], given: Mapping[str, Any]) -> dict[str, float]:
    scales = {key: given.get(key, default) for key, default in defaults.items()}
    for key, value in scales.items():
        if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= _MAX_NOISE:
            raise InvalidRequestError(f"{key} must be a number from 0 to {_MAX_NOISE:g}", param=key)
    return scales
