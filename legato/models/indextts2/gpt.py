"""The talker's backbone: GPT-2, without its own embeddings or positions."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.indextts2.config import GptConfig
from legato.nn.backbone import Attention, Backbone, KvShape
from legato.nn.packing import pack_linears, transpose_linears
from legato.nn.weights import Weights, load_module

PREFIX = "gpt."


class Block(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.ln_1, self.ln_2 = nn.LayerNorm(width), nn.LayerNorm(width)
        self.attn = nn.ModuleDict({"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)})
        self.mlp = nn.ModuleDict({"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)})

    def forward(self, x: Tensor, layer: int, attention: Attention) -> Tensor:
        q, k, v = self.attn["c_attn"](self.ln_1(x)).unflatten(-1, (3, self.heads, -1)).unbind(2)
        x = x + self.attn["c_proj"](attention(layer, q, k, v))
        return x + self.mlp["c_proj"](F.gelu(self.mlp["c_fc"](self.ln_2(x)), approximate="tanh"))


class Gpt2(Backbone):
    def __init__(self, config: GptConfig) -> None:
        super().__init__()
        self.input_width = config.model_dim
        self.kv = KvShape(config.layers, config.heads, config.model_dim // config.heads)
        self.h = nn.ModuleList(Block(config.model_dim, config.heads) for _ in range(config.layers))
        self.ln_f = nn.LayerNorm(config.model_dim)

    def forward(self, x: Tensor, attention: Attention) -> Tensor:
        for layer, block in enumerate(self.h):
            x = block(x, layer, attention)
        return self.ln_f(x)


def load_gpt(config: GptConfig, weights: Weights, device: torch.device, dtype: torch.dtype) -> Gpt2:
    with torch.device("meta"):
        model = Gpt2(config)
    weights = weights.under(PREFIX)

    def transposed(key: str, shape: torch.Size) -> Tensor:
        return weights.take(key, shape[::-1]).T  # GPT-2 stores its matrices as [in, out]

    matrices = {key: blank.shape for key, blank in model.state_dict().items() if blank.dim() == 2}
    derived = {key: partial(transposed, key, shape) for key, shape in matrices.items()}
    load_module(model, weights, device=device, dtype=dtype, derived=derived)
    if device.type == "cpu" and torch.get_num_threads() == 1:
        # Too slow for batches anyway, one thread takes a third longer over a lone row if weights are packed.
        return transpose_linears(model)
    return pack_linears(model)
