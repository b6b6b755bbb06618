"""VoxCPM2's `config.json`. A literal type marks a switch of which we run only that setting."""

import math
from dataclasses import replace
from typing import Annotated, Literal, Self

from pydantic import BaseModel, Field, PositiveInt, model_validator

from legato.nn.llama import LlamaConfig


class RopeScaling(BaseModel):
    short_factor: tuple[float, ...]
    original_max_position_embeddings: PositiveInt


class LanguageModel(BaseModel):
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt
    kv_channels: PositiveInt
    vocab_size: PositiveInt
    rms_norm_eps: float
    rope_theta: float
    rope_scaling: RopeScaling
    max_position_embeddings: PositiveInt
    use_mup: Literal[False]

    @model_validator(mode="after")
    def _check_rope(self) -> Self:
        if self.max_position_embeddings != self.rope_scaling.original_max_position_embeddings:
            raise ValueError("LongRoPE beyond the original length is not supported")
        if 2 * len(self.rope_scaling.short_factor) != self.kv_channels:
            raise ValueError("short_factor must have one value for each pair of a head's channels")
        return self


class LocalStack(BaseModel):
    hidden_dim: PositiveInt
    ffn_dim: PositiveInt
    num_heads: PositiveInt
    num_layers: PositiveInt
    kv_channels: PositiveInt
    dit_mean_mode: Literal[False] = False


class Vae(BaseModel):
    """The sizes and sample rates of the AudioVAE."""

    encoder_dim: PositiveInt = 128
    encoder_rates: tuple[PositiveInt, ...] = (2, 5, 8, 8)
    latent_dim: PositiveInt = 64
    decoder_dim: PositiveInt = 2048
    decoder_rates: tuple[PositiveInt, ...] = (8, 6, 5, 2, 2, 2)
    sample_rate: PositiveInt = 16_000
    """Of the encoder's input."""
    out_sample_rate: PositiveInt = 48_000
    sr_bin_boundaries: tuple[int, ...] = (20_000, 30_000, 40_000)
    depthwise: Literal[True] = True
    use_noise_block: Literal[False] = False
    cond_type: Literal["scale_bias", "scale_bias_init"] = "scale_bias"
    cond_out_layer: Literal[False] = False


class Config(BaseModel):
    """The checkpoint's `config.json`."""

    architecture: Literal["voxcpm2"]
    lm_config: LanguageModel
    encoder_config: LocalStack
    dit_config: LocalStack
    audio_vae_config: Annotated[Vae, Field(default_factory=Vae)]
    patch_size: PositiveInt = 4
    feat_dim: PositiveInt = 64
    residual_lm_num_layers: PositiveInt = 8
    residual_lm_no_rope: bool = False
    scalar_quantization_latent_dim: PositiveInt = 512
    scalar_quantization_scale: PositiveInt = 9
    max_length: PositiveInt = 8192

    @property
    def latent_width(self) -> int:
        return self.patch_size * self.feat_dim

    @property
    def clip_samples_per_patch(self) -> int:
        return self.patch_size * math.prod(self.audio_vae_config.encoder_rates)

    @property
    def base_lm(self) -> LlamaConfig:
        lm = self.lm_config
        return LlamaConfig(
            layers=lm.num_hidden_layers,
            width=lm.hidden_size,
            ffn_width=lm.intermediate_size,
            heads=lm.num_attention_heads,
            kv_heads=lm.num_key_value_heads,
            head_size=lm.kv_channels,
            norm_eps=lm.rms_norm_eps,
            rope_theta=lm.rope_theta,
            rope_factors=lm.rope_scaling.short_factor,
        )

    @property
    def residual_lm(self) -> LlamaConfig:
        theta = None if self.residual_lm_no_rope else self.lm_config.rope_theta
        return replace(self.base_lm, layers=self.residual_lm_num_layers, rope_theta=theta)

    def local(self, stack: LocalStack) -> LlamaConfig:
        """LocEnc and LocDiT inherit from the base LM whatever they do not set."""
        return replace(
            self.base_lm,
            layers=stack.num_layers,
            width=stack.hidden_dim,
            ffn_width=stack.ffn_dim,
            heads=stack.num_heads,
            head_size=stack.kv_channels,
        )
