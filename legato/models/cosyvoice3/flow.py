"""The flow-matching transformer, which turns one block of tokens into one block of mel."""

import math
from dataclasses import dataclass
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.cosyvoice3.flow_cache import BRANCHES, POSITION_CONVS, POSITION_KERNEL, PageShape, Past
from legato.models.cosyvoice3.geometry import (
    BLOCK_FRAMES,
    FRAMES_PER_TOKEN,
    MEL_BINS,
    NO_TOKEN,
    SOLVER_STEPS,
    SPEAKER_WIDTH,
    SPEECH_TOKENS,
    TOKENS_AHEAD,
    TOKENS_BEHIND,
)
from legato.nn.convolution import Conv
from legato.nn.kernels.block_store import StoreBlock
from legato.nn.kernels.norm import AddNorm
from legato.nn.kernels.paged_attention import PagedAttention
from legato.nn.linear import gelu_linear

GUIDANCE = 0.7
POSITION_GROUPS = 16
TIMES = tuple(1 - math.cos(math.pi / 2 * step / SOLVER_STEPS) for step in range(SOLVER_STEPS + 1))

_NOISE_FRAMES = 15_000
_NORM_EPS = 1e-6

Turns = tuple[Tensor, Tensor]
"""Cosines and signed sines, each `[rows, 50, head_size]`."""


@dataclass(frozen=True)
class FlowConfig:
    """The sizes of the flow's transformer."""

    layers: int = 22
    width: int = 1024
    heads: int = 16
    head_size: int = 64
    ffn_width: int = 2048
    lookahead_width: int = 1024

    @property
    def page(self) -> PageShape:
        return PageShape(self.layers, self.heads, self.head_size, self.width)


def official_noise() -> Tensor:
    """`[frames, 80]`. The model starts every utterance from this one draw."""
    return torch.randn(MEL_BINS, _NOISE_FRAMES, generator=torch.Generator().manual_seed(0), device="cpu").T


class TokenEncoder(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding(SPEECH_TOKENS, MEL_BINS)
        self.ahead = nn.Conv1d(MEL_BINS, width, TOKENS_AHEAD + 1)
        self.behind = nn.Conv1d(width, MEL_BINS, TOKENS_BEHIND + 1)

    def forward(self, tokens: Tensor) -> Tensor:
        """`[rows, 2 + 25 + 3]` to `[rows, 50, 80]`."""
        present = (tokens != NO_TOKEN)[:, None]
        x = self.embedding(tokens.clamp(min=0)).transpose(1, 2) * present
        hidden = F.leaky_relu(self.ahead(x)) * present[..., :-TOKENS_AHEAD]
        x = x[..., TOKENS_BEHIND:-TOKENS_AHEAD] + self.behind(hidden)
        return x.transpose(1, 2)[:, :, None].expand(-1, -1, FRAMES_PER_TOKEN, -1).flatten(1, 2)


class Layer(nn.Module):
    modulation: Tensor
    """`[steps, 6, width]`: shift, gain and gate for attention, then for the MLP. They depend only on the
    step, so they are computed at load time, and the 40% of the weights that make them are not kept."""

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        self.register_buffer("modulation", torch.empty(SOLVER_STEPS, 6, config.width))
        self.qkv = nn.Linear(config.width, 3 * config.heads * config.head_size)
        self.out = nn.Linear(config.heads * config.head_size, config.width)
        self.up = nn.Linear(config.width, config.ffn_width)
        self.down = nn.Linear(config.ffn_width, config.width)
        self.norm = AddNorm(config.width, _NORM_EPS, centred=True)
        # The model was trained with only its first head rotated.
        self.store = StoreBlock(BLOCK_FRAMES, BRANCHES, config.heads, config.head_size)
        heads = BRANCHES * config.heads
        self.attention = PagedAttention(
            heads, heads, config.head_size, BLOCK_FRAMES, causal=False, queries=BLOCK_FRAMES
        )

    def forward(
        self, x: Tensor, update: Tensor, gate: Tensor | None, step: int, entry: int, turns: Turns, past: Past
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Its input is `x + gate * update`, and it leaves its output so too, for the next norm to add up."""
        shift, gain, attention_gate, mlp_shift, mlp_gain, mlp_gate = self.modulation[step]
        x, normed = self.norm(x, update, gain, shift, gate)
        kv = past.kv[:, entry]
        queries = self.store(self.qkv(normed), *turns, kv, past.own_pages)
        mixed = self.attention(queries, *kv.unbind(2), past.table).unflatten(-1, (BRANCHES, -1))
        x, normed = self.norm(x, self.out(mixed), mlp_gain, mlp_shift, attention_gate)
        return x, self.down(gelu_linear(self.up, normed)), mlp_gate


class Flow(nn.Module):
    """The flow's transformer, with the solver that runs it."""

    final_modulation: Tensor  # [steps, 2, width]: gain and shift
    noise: Tensor  # [blocks, 50, 80]
    frequencies: Tensor  # [head_size]: each twice, and negated the first time

    def __init__(self, config: FlowConfig) -> None:
        super().__init__()
        self.config = config
        self.tokens = TokenEncoder(config.lookahead_width)
        self.speaker = nn.Linear(SPEAKER_WIDTH, MEL_BINS)
        self.project_in = nn.Linear(4 * MEL_BINS, config.width)
        self.position_convs = nn.ModuleList(
            Conv(config.width, config.width, POSITION_KERNEL, groups=POSITION_GROUPS)
            for _ in range(POSITION_CONVS)
        )
        self.layers = nn.ModuleList(Layer(config) for _ in range(config.layers))
        self.register_buffer("final_modulation", torch.empty(SOLVER_STEPS, 2, config.width))
        self.norm = AddNorm(config.width, _NORM_EPS, centred=True)
        self.project_out = nn.Linear(config.width, MEL_BINS)

        noise = official_noise().reshape(-1, BLOCK_FRAMES, MEL_BINS).contiguous()
        exponents = torch.arange(0, config.head_size, 2, device="cpu") / config.head_size
        self.register_buffer("noise", noise, persistent=False)
        frequencies = 10_000**-exponents
        self.register_buffer(
            "frequencies", torch.stack([-frequencies, frequencies], 1).flatten(), persistent=False
        )

    def forward(
        self, tokens: Tensor, prompt_mel: Tensor, speaker: Tensor, block: Tensor, past: Past
    ) -> Tensor:
        """Solve one block a row, giving float32 mel `[rows, 50, 80]`.

        `tokens` is `[rows, 30]`, with those either side of the block; `prompt_mel` is `[rows, 50, 80]`, zero
        beyond the prompt; `speaker` is `[rows, 192]`; `block` is `[rows]`, counted from the prompt's start.
        """
        dtype = self.project_in.weight.dtype
        voice = self.speaker(F.normalize(speaker, dim=-1).to(dtype))[:, None].expand(-1, BLOCK_FRAMES, -1)
        given = torch.cat([prompt_mel.to(dtype), self.tokens(tokens), voice], dim=-1)
        given = torch.stack([given, torch.zeros_like(given)], dim=2)  # [rows, 50, branches, 240]

        positions = block[:, None] * BLOCK_FRAMES + torch.arange(BLOCK_FRAMES, device=block.device)
        angles = positions[:, :, None] * self.frequencies
        turns = angles.cos(), angles.sin()

        mel = self.noise[block % len(self.noise)]  # stays in float32, whatever the weights are
        for step, (start, end) in enumerate(pairwise(TIMES)):
            both = mel.to(dtype)[:, :, None].expand(-1, -1, BRANCHES, -1)
            guided, free = (
                self._velocity(torch.cat([both, given], dim=-1), step, turns, past).float().unbind(2)
            )
            mel = mel.add_(torch.lerp(free, guided, 1 + GUIDANCE), alpha=end - start)
        return mel

    def _velocity(self, inputs: Tensor, step: int, turns: Turns, past: Past) -> Tensor:
        x = update = self.project_in(inputs)  # [rows, 50, branches, width]
        for index, conv in enumerate(self.position_convs):
            position = F.mish(conv(past.extend(step * POSITION_CONVS + index, update)))
            update = position.unflatten(0, (-1, BRANCHES)).transpose(1, 2)
        gate = None
        for index, layer in enumerate(self.layers):
            x, update, gate = layer(x, update, gate, step, step * len(self.layers) + index, turns, past)
        return self.project_out(self.norm(x, update, *self.final_modulation[step], gate)[1])
