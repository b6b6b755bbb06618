"""Ming-omni-tts's `config.json`. A literal type marks a switch of which we run only that setting."""

from typing import Literal, Self

from pydantic import AliasChoices, AliasPath, BaseModel, Field, PositiveInt, model_validator

from legato.nn.llama import LlamaConfig

SPEAKER_WIDTH = 192


class Stack(BaseModel):
    hidden_size: PositiveInt
    intermediate_size: int | None = None
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: int | None = None
    head_dim: PositiveInt | None = None
    rms_norm_eps: float
    rope_theta: float = Field(
        validation_alias=AliasChoices("rope_theta", AliasPath("rope_parameters", "rope_theta"))
    )
    vocab_size: PositiveInt
    hidden_act: Literal["silu"] = "silu"

    def llama(self, layers: int | None = None, *, qkv_bias: bool = True) -> LlamaConfig:
        return LlamaConfig(
            layers=layers or self.num_hidden_layers,
            width=self.hidden_size,
            ffn_width=self.intermediate_size or 0,
            heads=self.num_attention_heads,
            kv_heads=self.num_key_value_heads or self.num_attention_heads,
            head_size=self.head_dim or self.hidden_size // self.num_attention_heads,
            norm_eps=self.rms_norm_eps,
            rope_theta=self.rope_theta,
            qkv_bias=qkv_bias,
        )


class LanguageModel(Stack):
    """The sizes of the backbone, dense or MoE."""

    max_position_embeddings: PositiveInt = 32_768
    # The rest is the MoE's alone.
    use_qkv_bias: bool = False
    num_experts: PositiveInt = 64
    num_experts_per_tok: PositiveInt = 6
    num_shared_experts: PositiveInt = 2
    moe_intermediate_size: int = 0
    norm_topk_prob: bool = True
    first_k_dense_replace: Literal[0] = 0
    use_bias: Literal[False] = False


class FlowStack(BaseModel):
    """The sizes of the flow head's transformer, or of the aggregator's."""

    hidden_size: PositiveInt
    depth: PositiveInt
    num_heads: PositiveInt = 16
    mlp_ratio: float = 4.0
    qk_norm: None = None
    pe_attn_head: None = None

    @property
    def ffn_width(self) -> int:
        return int(self.hidden_size * self.mlp_ratio)


class Dit(FlowStack):
    patch_size: PositiveInt
    history_patch_size: PositiveInt | None = None


class WindowedStack(Stack):
    earlier_positions: PositiveInt = Field(validation_alias="sliding_window")
    """The makers' FlashAttention, under their transformers 4.52.4, does not count the current one."""

    @property
    def window(self) -> int:
        """Positions that each layer sees, the current one included."""
        return self.earlier_positions + 1


class VaeEncoder(BaseModel):
    backbone: WindowedStack
    input_dim: PositiveInt
    latent_dim: PositiveInt


class VaeDecoder(BaseModel):
    backbone: WindowedStack
    output_dim: PositiveInt = Field(multiple_of=2)
    latent_dim: PositiveInt


class Vae(BaseModel):
    sample_rate: PositiveInt
    patch_size: PositiveInt = Field(multiple_of=2)
    """Positions of the VAE's transformers in one frame of latents."""
    enc_kwargs: VaeEncoder
    dec_kwargs: VaeDecoder

    @model_validator(mode="after")
    def _check_halves_agree(self) -> Self:
        encoder, decoder = self.enc_kwargs, self.dec_kwargs
        if (encoder.input_dim, encoder.latent_dim) != (decoder.output_dim, decoder.latent_dim):
            raise ValueError("the encoder and the decoder must have one hop and one latent size")
        return self


class Config(BaseModel):
    """The checkpoint's `config.json`."""

    model_type: Literal["dense", "bailingmm"]
    llm_config: LanguageModel
    ditar_config: Dit
    aggregator_config: FlowStack
    audio_tokenizer_config: Vae

    @property
    def is_moe(self) -> bool:
        return self.model_type != "dense"

    @property
    def backbone(self) -> LlamaConfig:
        return self.llm_config.llama(qkv_bias=self.llm_config.use_qkv_bias or not self.is_moe)

    @property
    def latent_dim(self) -> int:
        return self.audio_tokenizer_config.enc_kwargs.latent_dim

    @property
    def patch_frames(self) -> int:
        return self.ditar_config.patch_size

    @property
    def history_frames(self) -> int:
        return self.ditar_config.history_patch_size or self.patch_frames

    @property
    def latent_width(self) -> int:
        return self.patch_frames * self.latent_dim

    @property
    def samples_per_patch(self) -> int:
        vae = self.audio_tokenizer_config
        return self.patch_frames * vae.patch_size * vae.dec_kwargs.output_dim
