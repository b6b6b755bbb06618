"""VoxCPM2's two language models as one backbone, with the quantiser between them."""

import torch
from torch import Tensor, nn

from legato.models.voxcpm2.config import Config
from legato.nn.backbone import Attention, Backbone, PagedKv
from legato.nn.llama import FUSED, LlamaStack
from legato.nn.weights import Weights, blank_weights, load_module


def as_input(embeddings: Tensor, *, audio: bool) -> Tensor:
    """[n, width] -> [n, width + 1]. The last column tells audio positions from text."""
    return nn.functional.pad(embeddings, (0, 1), value=float(audio))


class Quantiser(nn.Module):
    def __init__(self, width: int, narrow_width: int, levels: int) -> None:
        super().__init__()
        self._levels = levels
        self.in_proj = nn.Linear(width, narrow_width)
        self.out_proj = nn.Linear(narrow_width, width)

    def forward(self, x: Tensor) -> Tensor:
        quantised: Tensor = self.out_proj((self.in_proj(x).tanh() * self._levels).round() / self._levels)
        return quantised


class TwinBackbone(Backbone):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.base_lm.width
        self.base_lm = LlamaStack(config.base_lm)
        self.fsq_layer = Quantiser(
            width, config.scalar_quantization_latent_dim, config.scalar_quantization_scale
        )
        self.fusion_concat_proj = nn.Linear(2 * width, width)
        self.residual_lm = LlamaStack(config.residual_lm, first_layer=config.base_lm.layers)
        self.kv = self.residual_lm.kv
        self.input_width = width + 1

    def forward(self, x: Tensor, attention: PagedKv | Attention) -> Tensor:
        """[rows, n, width + 1] -> [rows, n, 2 * width]: the base LM's output, then the residual LM's."""
        embeddings, is_audio = x[..., :-1].contiguous(), x[..., -1:]
        semantic = self.base_lm(embeddings, attention)
        semantic = torch.where(is_audio > 0, self.fsq_layer(semantic), semantic)
        fused = self.fusion_concat_proj(torch.cat([semantic, embeddings * is_audio], dim=-1))
        return torch.cat([semantic, self.residual_lm(fused, attention)], dim=-1)


def load_backbone(config: Config, weights: Weights, device: torch.device, dtype: torch.dtype) -> TwinBackbone:
    with blank_weights():
        backbone = TwinBackbone(config)
    return load_module(backbone, weights, device=device, dtype=dtype, fused=FUSED)
