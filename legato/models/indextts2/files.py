"""Where the main checkpoint and its four auxiliary models are found, and under what licences."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from legato.errors import ConfigurationError
from legato.nn.checkpoint import find_checkpoint
from legato.nn.weights import Weights

log = logging.getLogger(__name__)

CONFIG = "config.yaml"
GPT = "gpt.pth"
S2MEL = "s2mel.pth"
TOKENIZER = "bpe.model"
FEATURE_STATS = "wav2vec2bert_stats.pt"
EMOTION_STYLES = "feat1.pt"
EMOTION_VECTORS = "feat2.pt"
EMOTION_TEXT_MODEL = "qwen0.6bemo4-merge"


@dataclass(frozen=True)
class Auxiliary:
    repository: str
    licence: str
    weights: str
    cached_as: str
    """Where the makers' own download puts the weights, below `hf_cache/`."""
    configs: tuple[str, ...] = ()

    @property
    def subfolder(self) -> str:
        return self.repository.partition("/")[2]

    @property
    def local_weights(self) -> str:
        return f"{self.subfolder}/{self.weights}"

    def weights_file(self, main: Path) -> Path:
        """Inside the main checkpoint if it is there, or else from the hub. The configs lie beside it."""
        files, cached = (self.weights, *self.configs), main / "hf_cache" / self.cached_as
        if (local := main / self.subfolder).is_dir():
            return find_checkpoint(str(local), files) / self.weights
        if cached.is_file():
            return find_checkpoint(str(cached.parent), (cached.name, *self.configs)) / cached.name
        try:
            return find_checkpoint(self.repository, files) / self.weights
        except ConfigurationError as error:
            raise ConfigurationError(
                f"IndexTTS2 also needs {self.repository}, from the hub or in {local}: {error}"
            ) from error


W2V_BERT = Auxiliary(
    "facebook/w2v-bert-2.0",
    "MIT",
    "model.safetensors",
    "w2v-bert-2.0/model.safetensors",
    ("config.json", "preprocessor_config.json"),
)
CODEC = Auxiliary(
    "amphion/MaskGCT",
    "CC BY-NC 4.0, NON-COMMERCIAL",
    "semantic_codec/model.safetensors",
    "semantic_codec_model.safetensors",
)
CAMPPLUS = Auxiliary("funasr/campplus", "Apache-2.0", "campplus_cn_common.bin", "campplus_cn_common.bin")
BIGVGAN = Auxiliary(
    "nvidia/bigvgan_v2_22khz_80band_256x",
    "MIT",
    "bigvgan_generator.pt",
    "bigvgan/bigvgan_generator.pt",
    ("config.json",),
)


def find_main(model: str, files: Sequence[str], optional: Sequence[str] = ()) -> Path:
    """The main checkpoint's folder. Both stages start here, so this is where the licences are logged."""
    parts = "; ".join(f"{part.repository} ({part.licence})" for part in (CODEC, W2V_BERT, CAMPPLUS, BIGVGAN))
    log.warning("IndexTTS2 is under the bilibili Model Use License. It needs, as reported: %s", parts)
    return find_checkpoint(model, (CONFIG, *files), optional)


def open_gpt(main: Path) -> Weights:
    return Weights.open(main / GPT).without_prefix("model/")


def s2mel_part(s2mel: Weights, name: str) -> Weights:
    return s2mel.under(f"net/{name}/").without_prefix("module.")
