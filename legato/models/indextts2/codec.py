"""MaskGCT's semantic codec: the encoder that gives a voice prompt its codes, and the codes' embeddings."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.indextts2.config import CodecConfig
from legato.nn.weights import Weights, blank_weights, load_module

_QUANTISER = "quantizer.quantizers.0."


class ConvNextBlock(nn.Module):
    def __init__(self, width: int, inner: int) -> None:
        super().__init__()
        self.dwconv = nn.Conv1d(width, width, 7, padding=3, groups=width)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.pwconv1 = nn.Linear(width, inner)
        self.pwconv2 = nn.Linear(inner, width)
        self.gamma = nn.Parameter(torch.empty(width))

    def forward(self, x: Tensor) -> Tensor:  # [frames, width]
        return x + self.gamma * self.pwconv2(F.gelu(self.pwconv1(self.norm(self.dwconv(x.T).T))))


class CodecEncoder(nn.Module):
    def __init__(self, config: CodecConfig) -> None:
        super().__init__()
        width = config.vocos_dim
        self.embed = nn.Conv1d(config.hidden_size, width, 7, padding=3)
        self.norm = nn.LayerNorm(width, eps=1e-6)
        self.convnext = nn.Sequential(
            *(ConvNextBlock(width, config.vocos_intermediate_dim) for _ in range(config.vocos_num_layers))
        )
        self.final_layer_norm = nn.LayerNorm(width, eps=1e-6)
        self.out = nn.Linear(width, config.hidden_size)
        self.in_project = nn.Conv1d(config.hidden_size, config.codebook_dim, 1)
        self.codebook = nn.Embedding(config.codebook_size, config.codebook_dim)

    def forward(self, features: Tensor) -> Tensor:
        """w2v-BERT features [frames, hidden_size] to the codes [frames] that are nearest by cosine."""
        x = self.convnext(self.norm(self.embed(features.T).T))
        points = self.in_project(self.out(self.final_layer_norm(x)).T)  # [codebook_dim, frames]
        return (F.normalize(self.codebook.weight) @ points).argmax(0)


class CodeEmbedding(nn.Module):
    """Looks up the codec's vector for each code."""

    def __init__(self, config: CodecConfig) -> None:
        super().__init__()
        self.codebook = nn.Embedding(config.codebook_size, config.codebook_dim)
        self.out_project = nn.Conv1d(config.codebook_dim, config.hidden_size, 1)

    def forward(self, codes: Tensor) -> Tensor:
        """[frames] to [frames, hidden_size]."""
        return F.linear(self.codebook(codes), self.out_project.weight[..., 0], self.out_project.bias)


def load_codec_encoder(config: CodecConfig, weights: Weights, device: torch.device) -> CodecEncoder:
    with blank_weights():
        encoder = CodecEncoder(config)
    renames = [
        (r"^(embed|norm|convnext|final_layer_norm)\.", r"encoder.0.\1."),
        (r"^out\.", "encoder.1."),
        (r"^(in_project|codebook)\.", rf"{_QUANTISER}\1."),
    ]
    return load_module(encoder, weights, device=device, dtype=torch.float32, renames=renames)


def load_code_embedding(config: CodecConfig, weights: Weights, device: torch.device) -> CodeEmbedding:
    with blank_weights():
        embedding = CodeEmbedding(config)
    return load_module(embedding, weights.under(_QUANTISER), device=device, dtype=torch.float32)
