"""All of VoxCPM2's step but the language models: LocEnc before them, LocDiT and the stop head after."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from legato.engine.head import Emission, Head, HeadInputs
from legato.engine.sampling import draw_key, next_key
from legato.models.latent.flow import Latents, TimeEmbedding, recent_frames
from legato.models.latent.transformer import Shape, ShortTransformer, rope_frequencies
from legato.models.voxcpm2.backbone import as_input
from legato.models.voxcpm2.config import Config
from legato.nn import noise
from legato.nn.kernels.noise import Uniform
from legato.nn.llama import FUSED, LlamaConfig, SwiGlu
from legato.nn.transfer import upload
from legato.nn.weights import Weights, blank_weights, load_module

_FIRST_STEP_THAT_MAY_STOP = 3
_CONDITION_TOKENS = 3  # one from each LM, and the time

_RENAMES = [
    (r"^embed_tokens\.", "base_lm.embed_tokens."),
    (r"^loc_enc\.stack\.", "feat_encoder.encoder."),
    (r"^loc_enc\.", "feat_encoder."),
    (r"^loc_dit\.stack\.", "feat_decoder.estimator.decoder."),
    (r"^loc_dit\.", "feat_decoder.estimator."),
    (r"\.blocks\.", ".layers."),
    (r"\.attention_norm\.", ".input_layernorm."),
    (r"\.mlp_norm\.", ".post_attention_layernorm."),
    (r"\.out\.", ".self_attn.o_proj."),
    (r"\.(qkv|kv|q)\.", r".self_attn.\1_proj."),
]


@dataclass(frozen=True)
class Solver:
    """The settings of the flow head's solver."""

    steps: int = 10
    guidance: float = 2.0
    """The default scale. At 1, no request is guided."""


def _local_stack(config: LlamaConfig, length: int, output_rows: slice) -> ShortTransformer:
    assert config.rope_theta is not None
    frequencies = rope_frequencies(config.head_size, config.rope_theta)
    frequencies /= torch.tensor(config.rope_factors, device="cpu")
    return ShortTransformer(
        Shape(
            config.layers,
            config.width,
            config.heads,
            config.kv_heads,
            config.head_size,
            config.norm_eps,
            bias=False,
            length=length,
            adjacent_pairs=False,
        ),
        lambda: SwiGlu(config.width, config.ffn_width),
        frequencies,
        output_rows,
    )


class LocEnc(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        local = config.local(config.encoder_config)
        self.special_token = nn.Parameter(torch.empty(1, 1, 1, local.width))
        self.in_proj = nn.Linear(config.feat_dim, local.width)
        self.stack = _local_stack(local, 1 + config.patch_size, slice(1))

    def forward(self, patches: Tensor) -> Tensor:
        """[n, patch_size, feat_dim] -> [n, width]"""
        special = self.special_token[0].expand(len(patches), -1, -1)
        summary: Tensor = self.stack(torch.cat([special, self.in_proj(patches)], dim=1))[:, 0]
        return summary


class LocDit(nn.Module):
    time_tokens: Tensor  # [evaluations, width]
    intervals: Tensor  # [evaluations]

    def __init__(self, config: Config) -> None:
        super().__init__()
        local = config.local(config.dit_config)
        self.in_proj = nn.Linear(config.feat_dim, local.width)
        self.cond_proj = nn.Linear(config.feat_dim, local.width)
        self.out_proj = nn.Linear(local.width, config.feat_dim)
        self.time_mlp = TimeEmbedding(local.width, local.width)
        self.delta_time_mlp = TimeEmbedding(local.width, local.width)
        length = _CONDITION_TOKENS + 2 * config.patch_size
        self.stack = _local_stack(local, length, slice(-config.patch_size, None))

    def schedule(self, steps: int) -> None:
        """Fix the solver's knots, and embed their times.

        This follows the makers' order of operations in the model's own dtype. The sinusoid magnifies a time a
        thousandfold, so in bfloat16 the model hears a different one if the rounding differs.
        """
        like = self.in_proj.weight
        even = torch.linspace(1, 0, steps + 1, dtype=like.dtype, device=like.device)
        knots = even + (torch.cos(torch.pi / 2 * even) - 1 + even)
        time, times, intervals = knots[0], [], []
        for knot in knots[1:]:
            times.append(time)
            intervals.append(time - knot)
            time = time - intervals[-1]
        idle = max(1, int(0.04 * (steps + 1)))  # the first intervals have zero velocity
        self.register_buffer("intervals", torch.stack(intervals[idle:]).float(), persistent=False)
        evaluated = torch.stack(times[idle:])
        tokens = self.time_mlp(evaluated) + self.delta_time_mlp(evaluated.new_zeros(1))
        self.register_buffer("time_tokens", tokens, persistent=False)

    def forward(self, prompt: Tensor, previous: Tensor, x: Tensor, guidance: Tensor | None) -> Tensor:
        """Carry the noise `x` to the patch that follows `previous`, both [rows, patch_size, feat_dim].

        `prompt` is [rows, 2, width], and `guidance` [rows].
        """
        copies = 1 if guidance is None else 2
        if guidance is not None:
            prompt = torch.cat([prompt, torch.zeros_like(prompt)])
        context = self.cond_proj(previous.to(prompt.dtype)).repeat(copies, 1, 1)
        for time, interval in zip(self.time_tokens, self.intervals, strict=True):
            noisy = self.in_proj(x.to(prompt.dtype)).repeat(copies, 1, 1)
            tokens = torch.cat([prompt, time.expand(len(prompt), 1, -1), context, noisy], dim=1)
            velocity = self.out_proj(self.stack(tokens)).float()
            if guidance is not None:
                velocity = _guided(velocity, guidance)
            x = torch.addcmul(x, velocity, interval, value=-1)
        return x


def _guided(velocities: Tensor, guidance: Tensor) -> Tensor:
    """CFG-Zero*: push the conditional velocity away from its projection onto the unconditional one."""
    conditional, free = velocities.chunk(2)
    overlap = (conditional * free).sum((1, 2), keepdim=True) / (
        free.square().sum((1, 2), keepdim=True) + 1e-8
    )
    return torch.lerp(overlap * free, conditional, guidance[:, None, None])


class VoxCpmHead(Head):
    """VoxCPM2's head, which embeds the last patch and solves the next."""

    token_width = 1
    keeps_last_frame = True

    def __init__(self, config: Config, solver: Solver) -> None:
        super().__init__()
        width = config.base_lm.width
        self.latent_width = config.latent_width
        self._patch_shape = (config.patch_size, config.feat_dim)
        self._guided = solver.guidance != 1
        self.embed_tokens = nn.Embedding(config.lm_config.vocab_size, width)
        self.loc_enc = LocEnc(config)
        self.enc_to_lm_proj = nn.Linear(config.encoder_config.hidden_dim, width)
        self.lm_to_dit_proj = nn.Linear(width, config.dit_config.hidden_dim)
        self.res_to_dit_proj = nn.Linear(width, config.dit_config.hidden_dim)
        self.loc_dit = LocDit(config)
        self.uniform = Uniform()
        self.stop_proj = nn.Linear(width, width)
        self.stop_head = nn.Linear(width, 2, bias=False)

    def head_inputs(self, seed: int, guidance: float, continued: Latents, made: Latents) -> HeadInputs:
        """`continued` holds the patches of the clip that the speech continues, if there is one."""
        return {
            "key": draw_key(seed, len(made)),
            "guidance": np.float32(guidance),
            "continues": np.int64(len(continued) > 0),
            "previous": recent_frames(continued, made, *self._patch_shape),
        }

    def blank_head_inputs(self) -> HeadInputs:
        nothing = np.empty((0, self.latent_width), np.float32)
        return self.head_inputs(0, 1.0, nothing, nothing)

    def embed_text(self, ids: list[int]) -> Tensor:
        return as_input(
            self.embed_tokens(upload(torch.tensor(ids), self.embed_tokens.weight.device)), audio=False
        )

    def embed_patches(self, latents: Tensor) -> Tensor:
        like = self.embed_tokens.weight
        patches = upload(latents, like.device, like.dtype).unflatten(1, self._patch_shape)
        return as_input(self.enc_to_lm_proj(self.loc_enc(patches)), audio=True)

    def embed(self, tokens: Tensor, latents: Tensor, index: Tensor) -> Tensor:
        return self.embed_patches(latents)

    def advance(
        self, head_inputs: Mapping[str, Tensor], tokens: Tensor, latents: Tensor
    ) -> dict[str, Tensor]:
        return {"key": next_key(head_inputs["key"]), "previous": latents.unflatten(1, self._patch_shape)}

    def emit(self, hidden: Tensor, head_inputs: Mapping[str, Tensor]) -> Emission:
        semantic, residual = hidden.chunk(2, dim=-1)
        prompt = torch.stack([self.lm_to_dit_proj(semantic), self.res_to_dit_proj(residual)], dim=1)
        start = noise.to_normal(self.uniform(head_inputs["key"], self.latent_width))
        start = start.unflatten(1, self._patch_shape)
        patches = self.loc_dit(
            prompt, head_inputs["previous"], start, head_inputs["guidance"] if self._guided else None
        )
        go_on, stop = self.stop_head(nn.functional.silu(self.stop_proj(semantic))).unbind(-1)
        return Emission(
            stop=(stop > go_on) & (head_inputs["key"][:, 1] >= _FIRST_STEP_THAT_MAY_STOP),
            tokens=head_inputs["continues"][:, None],
            latents=patches.flatten(1),
        )


def load_head(
    config: Config, weights: Weights, device: torch.device, dtype: torch.dtype, solver: Solver
) -> VoxCpmHead:
    with blank_weights():
        head = VoxCpmHead(config, solver)
    fused = {**FUSED, "kv_proj": ("k_proj", "v_proj")}
    load_module(head, weights, device=device, dtype=dtype, renames=_RENAMES, fused=fused)
    head.loc_dit.schedule(solver.steps)
    return head
