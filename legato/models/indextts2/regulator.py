"""From the talker's frames, at 50 Hz, to the flow's content, at the mel rate."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.indextts2.codec import CodeEmbedding, load_code_embedding
from legato.models.indextts2.config import LATENT_WIDTH, Config, RegulatorConfig
from legato.models.indextts2.files import s2mel_part
from legato.nn.weights import Weights, blank_weights, load_module


class LengthRegulator(nn.Module):
    def __init__(self, config: RegulatorConfig, input_width: int) -> None:
        super().__init__()
        width = config.channels
        self.content_in_proj = nn.Linear(input_width, width)
        self.model = nn.Sequential()
        for _ in config.sampling_ratios:
            self.model.extend([nn.Conv1d(width, width, 3, padding=1), nn.GroupNorm(1, width), nn.Mish()])
        self.model.append(nn.Conv1d(width, width, 1))

    def forward(self, x: Tensor, frames: int) -> Tensor:
        """[codes, input_width] to [frames, channels]. The norms span all of it."""
        return self.model(F.interpolate(self.content_in_proj(x).T[None], size=frames))[0].T


class ContentEncoder(nn.Module):
    """Turns frames into the flow's content, one segment at a time: it is under 1% of the flow's work, and its
    norms must not see padding."""

    def __init__(self, embedding: CodeEmbedding, widen: nn.Linear, regulator: LengthRegulator) -> None:
        super().__init__()
        self.embedding, self.widen, self.regulator = embedding, widen, regulator

    def of_prompt(self, codes: Tensor, frames: int) -> Tensor:
        return self.regulator(self.embedding(codes), frames)

    def of_speech(self, codes: Tensor, latents: Tensor, frames: int) -> Tensor:
        """codes [n] and latents [n, LATENT_WIDTH] to [frames, channels]."""
        return self.regulator(self.embedding(codes) + self.widen(latents), frames)


def load_content_encoder(
    config: Config, s2mel: Weights, codec: Weights, device: torch.device
) -> ContentEncoder:
    width = config.semantic_codec.hidden_size
    with blank_weights():
        widen = nn.Linear(LATENT_WIDTH, width)
        regulator = LengthRegulator(config.s2mel.length_regulator, width)
    return ContentEncoder(
        load_code_embedding(config.semantic_codec, codec, device),
        load_module(widen, s2mel_part(s2mel, "gpt_layer").under("2."), device=device, dtype=torch.float32),
        load_module(regulator, s2mel_part(s2mel, "length_regulator"), device=device, dtype=torch.float32),
    )
