"""The talker's networks in PyTorch: from phonemes to durations, pitch, energy and text features."""

import torch
from torch import Tensor
from torch.nn import functional

from legato.models.kokoro.cuda.layers import Layers, MaskedLstm
from legato.models.kokoro.weights import Weights

_ALBERT = "bert.encoder.albert_layer_groups.0.albert_layers.0"
_ALBERT_LAYERS, _HEAD_SIZE, _ALBERT_EPSILON = 12, 64, 1e-12
_PROSODY = "predictor.text_encoder.lstms"
_LEAK = 0.2


class BatchPredictor:
    """Runs the talker's networks on a padded batch. `manner` is the second half of each row's style."""

    def __init__(self, weights: Weights, device: torch.device) -> None:
        lstms = [name.removesuffix(".recurrent") for name in weights.tensors if name.endswith(".recurrent")]
        self._lstms = {name: MaskedLstm(weights.lstm(name)).to(device).eval() for name in lstms}
        own = (name for name in weights.tensors if not name.startswith("decoder."))
        self._layers = Layers(weights, (name for name in own if name.rpartition(".")[0] not in lstms), device)
        self._words = self._layers["bert.embeddings.word_embeddings.weight"]
        self._phonemes = self._layers["text_encoder.embedding.weight"]
        self.symbols = min(len(self._words), len(self._phonemes))

    def rhythm(self, ids: Tensor, mask: Tensor, manner: Tensor) -> tuple[Tensor, Tensor]:
        """From `[rows, tokens]`, the prosody `[rows, tokens, 512]` and each token's length in frames."""
        x = self._layers.linear("bert_encoder", self._albert(ids, mask))
        for layer in (0, 2, 4):
            x = self._lstms[f"{_PROSODY}.{layer}"].over(x, mask, manner)
            gain, shift = self._layers.styling(f"{_PROSODY}.{layer + 1}", manner)
            x = torch.addcmul(shift, functional.layer_norm(x, x.shape[-1:]), gain)
        states = self._lstms["predictor.lstm"].over(x, mask, manner)
        return x, self._layers.linear("predictor.duration_proj.linear_layer", states).sigmoid().sum(-1)

    def contours(self, prosody: Tensor, mask: Tensor, manner: Tensor) -> Tensor:
        """From `[rows, frames, 512]`, `[rows, frames, 4]`: each half frame's pitch, and then its energy."""
        shared, contours = self._lstms["predictor.shared"].over(prosody, mask, manner), []
        for name in ("predictor.F0", "predictor.N"):
            x, within = shared, mask
            for block in range(3):
                x, within = self._layers.styled_block(f"{name}.{block}", x, within, manner)
            contours.append(self._layers.linear(f"{name}_proj", x).view(len(x), -1, 2))
        return torch.cat(contours, -1)

    def text(self, ids: Tensor, mask: Tensor) -> Tensor:
        """`[rows, tokens, 512]`."""
        x = functional.embedding(ids, self._phonemes)
        for layer in range(3):
            x = self._layers.conv(f"text_encoder.cnn.{layer}.0", x, mask)
            x = functional.leaky_relu_(self._layers.layer_norm(f"text_encoder.cnn.{layer}.1", x), _LEAK)
        return self._lstms["text_encoder.lstm"].over(x, mask)

    def _albert(self, ids: Tensor, mask: Tensor) -> Tensor:
        """`[rows, tokens, 768]`. All twelve layers have the same weights."""
        layers, keys = self._layers, mask.bool().mT[:, None]  # [rows, 1, 1, tokens]
        places = layers["bert.embeddings.position_embeddings.weight"][: ids.shape[1]]
        places = places + layers["bert.embeddings.token_type_embeddings.weight"][0]
        x = functional.embedding(ids, self._words) + places
        x = layers.layer_norm("bert.embeddings.LayerNorm", x, _ALBERT_EPSILON)
        x = layers.linear("bert.encoder.embedding_hidden_mapping_in", x)
        for _ in range(_ALBERT_LAYERS):
            q, k, v = (
                layers.linear(f"{_ALBERT}.attention.{name}", x)
                .view(*ids.shape, -1, _HEAD_SIZE)
                .transpose(1, 2)
                for name in ("query", "key", "value")
            )
            mixed = functional.scaled_dot_product_attention(q, k, v, keys).transpose(1, 2).flatten(2)
            x = x + layers.linear(f"{_ALBERT}.attention.dense", mixed)
            x = layers.layer_norm(f"{_ALBERT}.attention.LayerNorm", x, _ALBERT_EPSILON)
            inner = functional.gelu(layers.linear(f"{_ALBERT}.ffn", x), approximate="tanh")
            x = x + layers.linear(f"{_ALBERT}.ffn_output", inner)
            x = layers.layer_norm(f"{_ALBERT}.full_layer_layer_norm", x, _ALBERT_EPSILON)
        return x
