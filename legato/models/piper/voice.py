"""Reads a Piper voice's description."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from piper import PhonemeType, PiperConfig

from legato.errors import ConfigurationError, NotFoundError
from legato.models.piper.lookup import find_description, find_files
from legato.models.piper.weights import VoiceWeights
from legato.nn.checkpoint import read_json
from legato.text.language import Language


@dataclass(frozen=True)
class VoiceFiles:
    """A voice's ONNX file, and what the JSON file beside it says of it."""

    model: Path
    config: PiperConfig
    region: str = ""
    """Such as `GB`; empty if the description names none."""

    @property
    def speakers(self) -> dict[str, int]:
        """By name. A voice with one speaker lends it its own."""
        if self.config.num_speakers <= 1:
            return {self.model.stem: 0}
        return dict(self.config.speaker_id_map) or {str(n): n for n in range(self.config.num_speakers)}

    @property
    def language(self) -> str:
        """As requests name it."""
        language = self.config.espeak_voice.partition("-")[0]
        return "zh" if language == "cmn" or self.config.phoneme_type is PhonemeType.PINYIN else language

    def speaker(self, name: str) -> int:
        if not name:
            return self.config.default_speaker_id
        if (number := self.speakers.get(name)) is None:
            raise NotFoundError(f"the model {self.model.stem} has no voice '{name}'", param="voice")
        return number

    def read_weights(self) -> VoiceWeights:
        weights = VoiceWeights(self.model)
        symbols = max(chain(*self.config.phoneme_id_map.values()), default=0)
        speakers = max(self.config.default_speaker_id, *self.speakers.values())
        if symbols >= len(weights.phoneme_table()) or speakers >= weights.speaker_count():
            raise ConfigurationError(
                f"the description beside {self.model} does not belong to it: "
                "it names phonemes or speakers that the model lacks"
            )
        return weights


def find_voice(model: str) -> VoiceFiles:
    return _describe(*find_files(model))


def list_voices(model: str) -> list[str]:
    """Name the model's speakers, without downloading or reading its weights."""
    return list(_describe(*find_description(model)).speakers)


def _describe(path: Path, description: Path) -> VoiceFiles:
    try:
        fields = read_json(description)
        # Some voices were exported with the name of the enumeration's member, "PhonemeType.ESPEAK".
        kind = fields.get("phoneme_type", "espeak").removeprefix("PhonemeType.").lower()
        config = PiperConfig.from_dict({**fields, "phoneme_type": kind})
        # The name of eSpeak's voice often has no region: `en_US-ljspeech` uses plain `en`.
        locale = fields["language"].get("code") if isinstance(fields.get("language"), dict) else None
        return VoiceFiles(path, config, Language.parse(locale or config.espeak_voice).region)
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ConfigurationError(f"{description} does not describe a Piper voice: {error!r}") from error
