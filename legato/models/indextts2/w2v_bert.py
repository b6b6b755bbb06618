"""The features that every voice encoder starts from: a middle layer of w2v-BERT 2.0, standardised."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn
from transformers import SeamlessM4TFeatureExtractor, Wav2Vec2BertConfig, Wav2Vec2BertModel

from legato.models.common.features import SPEECH_RATE
from legato.nn.weights import Weights, blank_weights, load_module

LAYERS = 17


class SemanticFeatures(nn.Module):
    """Computes a clip's standardised w2v-BERT features."""

    mean: Tensor
    var: Tensor

    def __init__(
        self, extractor: SeamlessM4TFeatureExtractor, model: Wav2Vec2BertModel, stats: Weights
    ) -> None:
        super().__init__()
        self._extractor, self.model = extractor, model
        for name in ("mean", "var"):
            self.register_buffer(name, stats.take(name, (model.config.hidden_size,)).float().to(model.device))

    def forward(self, audio: Tensor) -> Tensor:
        """16 kHz samples, on the host, to [frames, width] at 50 Hz."""
        inputs = self._extractor(audio.numpy(), sampling_rate=SPEECH_RATE, return_tensors="pt")
        hidden = self.model(**inputs.to(self.mean.device)).last_hidden_state[0]
        return (hidden - self.mean) / self.var.sqrt()


def load_w2v_bert(config: Mapping[str, Any], weights: Weights, device: torch.device) -> Wav2Vec2BertModel:
    """Only the layers up to the one that is read, and none of what training masks with."""
    changes = {"num_hidden_layers": LAYERS, "mask_time_prob": 0.0, "mask_feature_prob": 0.0}
    with blank_weights():
        model = Wav2Vec2BertModel(Wav2Vec2BertConfig.from_dict({**config, **changes}))
    return load_module(model, weights, device=device, dtype=torch.float32)
