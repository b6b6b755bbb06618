"""The four models from other makers that IndexTTS2 needs beside its own checkpoint."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from legato.contract.pipeline import Download
from legato.errors import ConfigurationError
from legato.nn.checkpoint import find_checkpoint


@dataclass(frozen=True)
class Auxiliary:
    repository: str
    revision: str
    option: str
    """The key under `hf_overrides` that chooses another revision."""
    licence: str
    download_bytes: int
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

    def weights_file(self, main: Path, options: Mapping[str, Any] = {}) -> Path:
        """Find the weights inside the main checkpoint, or else on the hub. The configs lie beside them."""
        if local := self._inside(main):
            folder, weights = local
            return find_checkpoint(str(folder), (weights, *self.configs)) / weights
        model = self._hub_id(options)
        try:
            return find_checkpoint(model, (self.weights, *self.configs)) / self.weights
        except ConfigurationError as error:
            raise ConfigurationError(
                f"IndexTTS2 also needs {self.repository}, from the hub or in {main / self.subfolder}: "
                f"{error}. To choose another revision, set `hf_overrides: {{{self.option}: main}}` in a stage"
            ) from error

    def download(self, main: Path, options: Mapping[str, Any]) -> Download:
        if local := self._inside(main):
            return Download(str(local[0]), 0, self.licence)
        return Download(self._hub_id(options), self.download_bytes, self.licence)

    def _hub_id(self, options: Mapping[str, Any]) -> str:
        return f"{self.repository}@{options.get(self.option) or self.revision}"

    def _inside(self, main: Path) -> tuple[Path, str] | None:
        """The folder of a copy in the main checkpoint, and the path of the weights in that folder."""
        if (main / self.subfolder).is_dir():
            return main / self.subfolder, self.weights
        cached = main / "hf_cache" / self.cached_as
        return (cached.parent, cached.name) if cached.is_file() else None


CODEC = Auxiliary(
    repository="amphion/MaskGCT",
    revision="265c6cef07625665d0c28d2faafb1415562379dc",
    option="maskgct_revision",
    licence="CC BY-NC 4.0, NON-COMMERCIAL",
    download_bytes=177_183_712,
    weights="semantic_codec/model.safetensors",
    cached_as="semantic_codec_model.safetensors",
)
W2V_BERT = Auxiliary(
    repository="facebook/w2v-bert-2.0",
    revision="da985ba0987f70aaeb84a80f2851cfac8c697a7b",
    option="w2v_bert_revision",
    licence="MIT",
    download_bytes=2_322_063_736,
    weights="model.safetensors",
    cached_as="w2v-bert-2.0/model.safetensors",
    configs=("config.json", "preprocessor_config.json"),
)
CAMPPLUS = Auxiliary(
    repository="funasr/campplus",
    revision="e4b6ede7ce16997aff4ae69fbca1f0175e2afede",
    option="campplus_revision",
    licence="Apache-2.0",
    download_bytes=28_036_335,
    weights="campplus_cn_common.bin",
    cached_as="campplus_cn_common.bin",
)
BIGVGAN = Auxiliary(
    repository="nvidia/bigvgan_v2_22khz_80band_256x",
    revision="633ff708ed5b74903e86ff1298cf4a98e921c513",
    option="bigvgan_revision",
    licence="MIT",
    download_bytes=449_228_171,
    weights="bigvgan_generator.pt",
    cached_as="bigvgan/bigvgan_generator.pt",
    configs=("config.json",),
)
AUXILIARIES = (CODEC, W2V_BERT, CAMPPLUS, BIGVGAN)


def auxiliary_downloads(model: str, options: Mapping[str, Any]) -> list[Download]:
    return [part.download(Path(model).expanduser(), options) for part in AUXILIARIES]
