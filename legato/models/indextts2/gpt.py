"""The talker's backbone: GPT-2, without its own embeddings or positions."""

from functools import partial

import torch
from torch import Tensor, nn

from legato.models.indextts2.config import GptConfig
from legato.nn.backbone import Attention, Backbone, KvShape, LayerAttention, PagedKv
from legato.nn.kernels.norm import Norm
from legato.nn.linear import gelu_linear
from legato.nn.packing import pack_linears, transpose_linears
from legato.nn.weights import Weights, blank_weights, load_module

PREFIX = "gpt."
_NORM_EPS = 1e-5


class Block(nn.Module):
    def __init__(self, layer: int, width: int, heads: int) -> None:
        super().__init__()
        self.ln_1, self.ln_2 = (Norm(width, _NORM_EPS, centred=True) for _ in range(2))
        self.mix = LayerAttention(layer, heads, heads, width // heads, rotary=False)
        self.attn = nn.ModuleDict({"c_attn": nn.Linear(width, 3 * width), "c_proj": nn.Linear(width, width)})
        self.mlp = nn.ModuleDict({"c_fc": nn.Linear(width, 4 * width), "c_proj": nn.Linear(4 * width, width)})

    def forward(
        self, x: Tensor, update: Tensor | None, attention: PagedKv | Attention
    ) -> tuple[Tensor, Tensor]:
        """Input and output are both `x + update`: the next norm does the adding."""
        x, normed = self.ln_1(x, update)
        x, normed = self.ln_2(x, self.attn["c_proj"](self.mix(self.attn["c_attn"](normed), attention)))
        return x, self.mlp["c_proj"](gelu_linear(self.mlp["c_fc"], normed))


class Gpt2(Backbone):
    def __init__(self, config: GptConfig) -> None:
        super().__init__()
        self.input_width = config.model_dim
        self.kv = KvShape(config.layers, config.heads, config.model_dim // config.heads)
        self.h = nn.ModuleList(Block(layer, config.model_dim, config.heads) for layer in range(config.layers))
        self.ln_f = Norm(config.model_dim, _NORM_EPS, centred=True)

    def forward(self, x: Tensor, attention: PagedKv | Attention) -> Tensor:
        update = None
        for block in self.h:
            x, update = block(x, update, attention)
        return self.ln_f(x, update)[1]


def load_gpt(config: GptConfig, weights: Weights, device: torch.device, dtype: torch.dtype) -> Gpt2:
    with blank_weights():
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
