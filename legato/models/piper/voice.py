"""Finds a Piper voice, and reads its description."""

import re
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from piper import PiperConfig
from piper.config import PhonemeType

from legato.errors import ConfigurationError, NotFoundError
from legato.models.piper import PIPELINE
from legato.models.piper.weights import VoiceWeights
from legato.nn.checkpoint import find_checkpoint, read_json

_CATALOGUE = "rhasspy/piper-voices"
_VOICE_NAME = re.compile(
    r"(?P<locale>(?P<language>[a-z]+)_[A-Z]+)-(?P<name>[^/]+)-(?P<quality>x_low|low|medium|high)"
)


@dataclass(frozen=True)
class VoiceFiles:
    model: Path
    config: PiperConfig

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
    """`model` is an .onnx file, a folder or hub repository that holds one, or a name in Piper's catalogue."""
    path = _locate(model)
    # Voices that are published on their own often call the description config.json.
    candidates = (path.with_name(f"{path.name}.json"), path.with_name("config.json"))
    description = next((candidate for candidate in candidates if candidate.is_file()), None)
    if description is None:
        raise ConfigurationError(f"the voice {path} needs {candidates[0].name} beside it")
    try:
        fields = read_json(description)
        # Some voices were exported with the name of the enumeration's member, "PhonemeType.ESPEAK".
        kind = fields.get("phoneme_type", "espeak").removeprefix("PhonemeType.").lower()
        return VoiceFiles(path, PiperConfig.from_dict({**fields, "phoneme_type": kind}))
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise ConfigurationError(f"{description} does not describe a Piper voice: {error!r}") from error


def _locate(model: str) -> Path:
    path = Path(model).expanduser()
    if path.is_file():
        return path
    if path.is_dir():
        return _only_voice(path, model)
    if model == _CATALOGUE:
        return _locate(PIPELINE.default_model)
    if match := _VOICE_NAME.fullmatch(model):
        file = "{language}/{locale}/{name}/{quality}/".format_map(match.groupdict()) + f"{model}.onnx"
        try:
            return find_checkpoint(_CATALOGUE, [file, f"{file}.json"]) / file
        except ConfigurationError as error:
            raise ConfigurationError(f"cannot get the Piper voice '{model}': {error.message}") from error
    if path.suffix == ".onnx" or model.count("/") != 1:
        raise ConfigurationError(
            f"the model '{model}' is not a file, a folder, a hub id (owner/name) or the name of a Piper "
            f"voice, such as {PIPELINE.default_model}"
        )
    return _only_voice(find_checkpoint(model, ["*.onnx", "*.json"]), model)


def _only_voice(folder: Path, model: str) -> Path:
    voices = sorted(folder.glob("*.onnx"))
    if not voices:
        raise ConfigurationError(f"the model '{model}' holds no Piper voice (an .onnx file)")
    if len(voices) > 1:
        names = ", ".join(voice.name for voice in voices)
        raise ConfigurationError(f"{folder} holds several voices ({names}); give --model one of the files")
    return voices[0]
