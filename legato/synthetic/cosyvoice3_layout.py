"""The keys and shapes of the official files, at any size."""

from collections.abc import Mapping
from typing import Any

from legato.models.cosyvoice3.causal import ResBlock
from legato.models.cosyvoice3.excitation import HARMONICS, SPECTRUM_WIDTH
from legato.models.cosyvoice3.flow import POSITION_GROUPS, FlowConfig
from legato.models.cosyvoice3.flow_cache import POSITION_KERNEL
from legato.models.cosyvoice3.geometry import MEL_BINS, SPEAKER_WIDTH, SPEECH_TOKENS
from legato.models.cosyvoice3.hift import KERNELS, SOURCE_KERNELS, SOURCE_STRIDES
from legato.models.cosyvoice3.loading import DIT, TIME_FEATURES, UPSAMPLE_KERNELS
from legato.nn.llama import LlamaConfig
from legato.synthetic.llama_layout import add_llama_stack
from legato.synthetic.random_weights import Layout

_TALKER_IDS = SPEECH_TOKENS + 200


def talker_layout(qwen: Mapping[str, Any]) -> Layout:
    config = LlamaConfig.from_transformers(qwen)
    layout, width = Layout(), config.width
    layout.linear("llm.model.model.embed_tokens", qwen["vocab_size"], width, bias=False)
    add_llama_stack(layout, "llm.model.model", config)
    layout.linear("llm.model.lm_head", qwen["vocab_size"], width, bias=False)
    layout.linear("llm_decoder", _TALKER_IDS, width, bias=False)
    layout.linear("speech_embedding", _TALKER_IDS, width, bias=False)
    return layout


def flow_layout(config: FlowConfig) -> Layout:
    width, inner = config.width, config.heads * config.head_size
    layout = Layout()
    layout.linear("input_embedding", SPEECH_TOKENS, MEL_BINS, bias=False)
    layout.linear("spk_embed_affine_layer", MEL_BINS, SPEAKER_WIDTH)
    layout.conv("pre_lookahead_layer.conv1", config.lookahead_width, MEL_BINS, 4)
    layout.conv("pre_lookahead_layer.conv2", MEL_BINS, config.lookahead_width, 3)
    layout.linear(f"{DIT}time_embed.time_mlp.0", width, TIME_FEATURES)
    layout.linear(f"{DIT}time_embed.time_mlp.2", width, width)
    layout.linear(f"{DIT}input_embed.proj", width, 4 * MEL_BINS)
    for name in ("conv1", "conv2"):
        layout.conv(
            f"{DIT}input_embed.conv_pos_embed.{name}.0", width, width // POSITION_GROUPS, POSITION_KERNEL
        )
    layout[f"{DIT}rotary_embed.inv_freq"] = (config.head_size // 2,)
    for index in range(config.layers):
        block = f"{DIT}transformer_blocks.{index}"
        layout.linear(f"{block}.attn_norm.linear", 6 * width, width)
        for name in "qkv":
            layout.linear(f"{block}.attn.to_{name}", inner, width)
        layout.linear(f"{block}.attn.to_out.0", width, inner)
        layout.linear(f"{block}.ff.ff.0.0", config.ffn_width, width)
        layout.linear(f"{block}.ff.ff.2", width, config.ffn_width)
    layout.linear(f"{DIT}norm_out.linear", 2 * width, width)
    layout.linear(f"{DIT}proj_out", MEL_BINS, width)
    return layout


def hift_layout(width: int) -> Layout:
    layout = Layout()

    def normed(name: str, out: int, inp: int, kernel: int) -> None:
        layout.conv(name, out, inp, kernel, weight_norm="parametrized")

    def resblock(name: str, channels: int, kernel: int) -> None:
        for index in range(len(ResBlock.DILATIONS)):
            for half in (1, 2):
                normed(f"{name}.convs{half}.{index}", channels, channels, kernel)
                layout[f"{name}.activations{half}.{index}.alpha"] = (channels,)

    layout.linear("m_source.l_linear", 1, HARMONICS)
    normed("conv_pre", width, MEL_BINS, 5)
    for stage, stride in enumerate(SOURCE_STRIDES):
        channels = width >> (stage + 1)
        normed(f"ups.{stage}", channels, 2 * channels, UPSAMPLE_KERNELS[stage])
        layout.conv(f"source_downs.{stage}", channels, SPECTRUM_WIDTH, 2 * stride if stride > 1 else 1)
        resblock(f"source_resblocks.{stage}", channels, SOURCE_KERNELS[stage])
        for index, kernel in enumerate(KERNELS):
            resblock(f"resblocks.{stage * len(KERNELS) + index}", channels, kernel)
    normed("conv_post", SPECTRUM_WIDTH, width >> len(SOURCE_STRIDES), 7)
    normed("f0_predictor.condnet.0", width, MEL_BINS, 4)
    for index in (2, 4, 6, 8):
        normed(f"f0_predictor.condnet.{index}", width, width, 3)
    layout.linear("f0_predictor.classifier", 1, width)
    return layout
