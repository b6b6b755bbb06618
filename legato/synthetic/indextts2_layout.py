"""The keys and shapes of a checkpoint of any size, found by noting what the loaders ask for."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from legato.models.indextts2 import files
from legato.models.indextts2.bigvgan import load_bigvgan
from legato.models.indextts2.campplus import load_campplus
from legato.models.indextts2.codec import load_codec_encoder
from legato.models.indextts2.conditioning import load_conditioning
from legato.models.indextts2.config import STYLE_WIDTH, Config, VocoderConfig
from legato.models.indextts2.dit import load_dit
from legato.models.indextts2.gpt import load_gpt
from legato.models.indextts2.head import load_head
from legato.models.indextts2.regulator import load_content_encoder
from legato.models.indextts2.w2v_bert import load_w2v_bert
from legato.nn.weights import Weights

Shapes = dict[str, tuple[int, ...]]

_WEIGHT_NORMED = re.compile(
    r"(generator/.*|.*\.conv\.conv|.*\.final_layer\.linear|.*\.(in|out)_project)\.weight"
)


class _Requests(Weights):
    """Has every tensor that it is asked for, on the meta device."""

    def __init__(self, shapes: Shapes, prefix: str = "") -> None:
        super().__init__("layout", {})
        self._shapes, self._under = shapes, prefix

    def under(self, prefix: str) -> _Requests:
        return _Requests(self._shapes, self._under + prefix)

    def without_prefix(self, *prefixes: str) -> _Requests:
        return self

    def take(self, key: str, shape: Sequence[int] | None = None) -> Tensor:
        assert shape is not None
        key, shape = self._under + key, tuple(shape)
        if _WEIGHT_NORMED.fullmatch(key):
            self._shapes |= {f"{key}_g": (shape[0],) + (1,) * (len(shape) - 1), f"{key}_v": shape}
        else:
            self._shapes[key] = shape
        return torch.empty(shape, device="meta")


def layouts(config: Config, vocoder: VocoderConfig, w2v_bert: Mapping[str, Any]) -> dict[str, Shapes]:
    """By path within the checkpoint. Tensors of the release that nothing reads are left out."""
    rows, feature_width = sum(config.emo_num), config.semantic_codec.hidden_size
    shapes: dict[str, Shapes] = {
        files.EMOTION_STYLES: {"": (rows, STYLE_WIDTH)},
        files.EMOTION_VECTORS: {"": (rows, config.gpt.model_dim)},
        files.FEATURE_STATS: {"mean": (feature_width,), "var": (feature_width,)},
    }

    def file(path: str) -> _Requests:
        return _Requests(shapes.setdefault(path, {}))

    meta, dtype = torch.device("meta"), torch.float32
    gpt, s2mel, codec = file(files.GPT), file(files.S2MEL), file(files.CODEC.local_weights)
    load_gpt(config.gpt, gpt, meta, dtype)
    load_head(config.gpt, gpt, s2mel, {}, meta, dtype)
    load_conditioning(config, gpt, meta)
    load_codec_encoder(config.semantic_codec, codec, meta)
    load_content_encoder(config, s2mel, codec, meta)
    load_dit(config.s2mel, s2mel, 1, meta, dtype)
    load_bigvgan(vocoder, file(files.BIGVGAN.local_weights), meta, dtype)
    load_campplus(file(files.CAMPPLUS.local_weights), meta)
    load_w2v_bert(w2v_bert, file(files.W2V_BERT.local_weights), meta)
    return shapes
