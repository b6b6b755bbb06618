"""All of Ming's step but the language model: the aggregator before it, the DiT and the stop head after."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from legato.engine.head import Emission, Head, HeadInputs
from legato.engine.sampling import draw_key, next_key
from legato.models.latent.flow import Latents, TimeEmbedding, recent_frames
from legato.models.latent.inputs import refuse_unused
from legato.models.latent.transformer import Shape, ShortTransformer, rope_frequencies
from legato.models.ming.backbone import embedding_key
from legato.models.ming.config import SPEAKER_WIDTH, Config, FlowStack
from legato.nn import noise
from legato.nn.kernels.noise import Uniform
from legato.nn.linear import gelu_linear
from legato.nn.transfer import upload
from legato.nn.weights import Weights, blank_weights, load_module

TIME_FEATURES = 256
_KNOTS = tuple(1 - math.cos(math.pi * k / 64) for k in (0, 2, 4, 6, 8, 12, 16, 20, 24, 28, 32))
_INTERVALS = tuple(end - start for start, end in pairwise(_KNOTS))
_FIRST_STEP_THAT_MAY_STOP = 4

_RENAMES = [
    (r"^aggregator\.", "linear_proj_audio."),
    (r"^dit\.", "flowloss.cfm.model."),
    (r"\.stack\.norm\.", ".final_layer.norm_final."),
    (r"\.stack\.", "."),
    (r"\.output\.", ".final_layer.linear."),
    (r"\.c_embedder\.", ".c_embedder.cond_embedder."),
    (r"\.linear_1\.", ".time_mlp.0."),
    (r"\.linear_2\.", ".time_mlp.2."),
    (r"\.attention_norm\.", ".norm1."),
    (r"\.mlp_norm\.", ".norm2."),
    (r"\.out\.", ".attn.to_out.0."),
    (r"\.(qkv|kv|q)\.", r".attn.to_\1."),
    (r"\.mlp\.up\.", ".mlp.ff.0.0."),
    (r"\.mlp\.down\.", ".mlp.ff.2."),
]
_FUSED = {"to_qkv": ("to_q", "to_k", "to_v"), "to_kv": ("to_k", "to_v")}


@dataclass(frozen=True)
class Sampling:
    """A request's guidance and noise for the flow head."""

    cfg: float = 2.0
    sigma: float = 0.25
    temperature: float = 0.0


class _Mlp(nn.Module):
    def __init__(self, width: int, ffn_width: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, ffn_width)
        self.down = nn.Linear(ffn_width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(gelu_linear(self.up, x))


def _flow_stack(config: FlowStack, length: int, output_rows: slice) -> ShortTransformer:
    width, heads, ffn_width = config.hidden_size, config.num_heads, config.ffn_width
    return ShortTransformer(
        Shape(
            config.depth,
            width,
            heads,
            heads,
            width // heads,
            1e-6,
            bias=True,
            length=length,
            adjacent_pairs=True,
        ),
        lambda: _Mlp(width, ffn_width),
        rope_frequencies(width // heads, 10_000),
        output_rows,
    )


class Aggregator(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.aggregator_config.hidden_size
        self.word_embedder = nn.Embedding(1, width)
        self.x_embedder = nn.Linear(config.latent_dim, width)
        self.stack = _flow_stack(config.aggregator_config, 1 + config.patch_frames, slice(1))
        self.output = nn.Linear(width, config.backbone.width)

    def forward(self, patches: Tensor) -> Tensor:
        """[n, patch_frames, latent_dim] -> [n, backbone width]"""
        summary = self.word_embedder.weight.expand(len(patches), 1, -1)
        embedded: Tensor = self.output(
            self.stack(torch.cat([summary, self.x_embedder(patches)], dim=1))[:, 0]
        )
        return embedded


class Dit(nn.Module):
    time_tokens: Tensor  # [steps, width]

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.ditar_config.hidden_size
        self.t_embedder = TimeEmbedding(TIME_FEATURES, width)
        self.x_embedder = nn.Linear(config.latent_dim, width)
        self.c_embedder = nn.Linear(config.backbone.width, width)
        length = 1 + config.history_frames + config.patch_frames
        self.stack = _flow_stack(config.ditar_config, length, slice(-config.patch_frames, None))
        self.output = nn.Linear(width, config.latent_dim)

    def embed_times(self) -> None:
        times = torch.tensor(_KNOTS[:-1], dtype=torch.float32, device=self.output.weight.device)
        self.register_buffer("time_tokens", self.t_embedder(times), persistent=False)

    def forward(self, hidden: Tensor, history: Tensor, draws: Tensor, cfg: Tensor, jitter: Tensor) -> Tensor:
        """The patches [rows, patch_frames, latent_dim] that follow `history` [rows, frames, latent_dim].

        `draws` [rows, steps, patch_frames, latent_dim] is noise: the start, then what is added between steps,
        at `jitter` [rows] for each square root of time.
        """
        cfg, jitter = cfg[:, None, None], jitter[:, None, None]
        condition = self.c_embedder(torch.cat([hidden, torch.zeros_like(hidden)]))[:, None]
        context = self.x_embedder(history.to(hidden.dtype)).repeat(2, 1, 1)
        x = draws[:, 0]
        for step, interval in enumerate(_INTERVALS):
            if step:
                x = torch.addcmul(x, jitter, draws[:, step], value=math.sqrt(_INTERVALS[step - 1]))
            noisy = self.x_embedder(x.to(hidden.dtype)).repeat(2, 1, 1)
            tokens = torch.cat([condition + self.time_tokens[step], context, noisy], dim=1)
            conditional, free = self.output(self.stack(tokens)).float().chunk(2)
            x = x.add(torch.addcmul(conditional, cfg, conditional - free), alpha=interval)
        return x


class MingHead(Head):
    """Ming's head, which embeds the last patch and solves the next."""

    keeps_last_frame = True

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.backbone.width
        self.latent_width = config.latent_width
        self._patch_shape = (config.patch_frames, config.latent_dim)
        self._history_shape = (config.history_frames, config.latent_dim)
        self.embed_tokens = nn.Embedding(config.llm_config.vocab_size, width)
        self.spk_head = nn.Linear(SPEAKER_WIDTH, width)
        self.aggregator = Aggregator(config)
        self.dit = Dit(config)
        self.uniform = Uniform()
        self.stop_head = nn.Linear(width, 2)

    def head_inputs(self, seed: int, sampling: Sampling, clip: Latents, made: Latents) -> HeadInputs:
        return {
            "key": draw_key(seed, len(made)),
            "cfg": np.float32(sampling.cfg),
            "jitter": np.float32(sampling.sigma * math.sqrt(sampling.temperature)),
            "history": recent_frames(clip, made, *self._history_shape),
        }

    def blank_head_inputs(self) -> HeadInputs:
        nothing = np.empty((0, self.latent_width), np.float32)
        return self.head_inputs(0, Sampling(), nothing, nothing)

    def embed_text(self, ids: list[int]) -> Tensor:
        return self.embed_tokens(upload(torch.tensor(ids), self.embed_tokens.weight.device))

    def embed_speakers(self, vectors: Tensor) -> Tensor:
        like = self.embed_tokens.weight
        return self.spk_head(upload(vectors, like.device, like.dtype))

    def embed_patches(self, latents: Tensor) -> Tensor:
        like = self.embed_tokens.weight
        return self.aggregator(upload(latents, like.device, like.dtype).unflatten(1, self._patch_shape))

    def embed(self, tokens: Tensor, latents: Tensor, index: Tensor) -> Tensor:
        return self.embed_patches(latents)

    def advance(
        self, head_inputs: Mapping[str, Tensor], tokens: Tensor, latents: Tensor
    ) -> dict[str, Tensor]:
        history = torch.cat([head_inputs["history"], latents.unflatten(1, self._patch_shape)], dim=1)
        return {"key": next_key(head_inputs["key"]), "history": history[:, -self._history_shape[0] :]}

    def emit(self, hidden: Tensor, head_inputs: Mapping[str, Tensor]) -> Emission:
        draws = noise.to_normal(self.uniform(head_inputs["key"], len(_INTERVALS) * self.latent_width))
        draws = draws.unflatten(1, (-1, *self._patch_shape))
        patches = self.dit(hidden, head_inputs["history"], draws, head_inputs["cfg"], head_inputs["jitter"])
        go_on, stop = self.stop_head(hidden).unbind(-1)
        return Emission(
            stop=(stop > go_on) & (head_inputs["key"][:, 1] >= _FIRST_STEP_THAT_MAY_STOP),
            latents=patches.flatten(1),
        )


def load_head(config: Config, weights: Weights, device: torch.device, dtype: torch.dtype) -> MingHead:
    with blank_weights():
        head = MingHead(config)
    weights.ignore("*.rotary_embed.inv_freq")  # the usual frequencies, perhaps rounded
    renames = [(r"^embed_tokens\.weight", embedding_key(config)), *_RENAMES]
    load_module(head, weights, device=device, dtype=dtype, renames=renames, fused=_FUSED)
    refuse_unused(weights.under("linear_proj_audio."))
    refuse_unused(weights.under("flowloss."))
    head.dit.embed_times()
    return head
