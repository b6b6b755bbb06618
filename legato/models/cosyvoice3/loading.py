"""Builds the flow and the vocoder from `flow.pt` and `hift.pt`.

Sizes are read off the tensors: the checkpoint's YAML is executable, and is never opened.
"""

import math
from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from legato.models.cosyvoice3.causal import Activation
from legato.models.cosyvoice3.flow import TIMES, Flow, FlowConfig
from legato.models.cosyvoice3.hift import KERNELS, RATES, UPSAMPLE_TAPS, Hift
from legato.nn.convolution import store_channels_last
from legato.nn.weights import Weights, blank_weights, load_module

FLOW_FILE = "flow.pt"
HIFT_FILE = "hift.pt"
DIT = "decoder.estimator."
TIME_FEATURES = 256
UPSAMPLE_KERNELS = (16, 11, 7)

_FLOW_NAMES = (
    (r"^tokens\.embedding", "input_embedding"),
    (r"^tokens\.ahead", "pre_lookahead_layer.conv1"),
    (r"^tokens\.behind", "pre_lookahead_layer.conv2"),
    (r"^speaker", "spk_embed_affine_layer"),
    (r"^project_in", DIT + "input_embed.proj"),
    (r"^position_convs\.0", DIT + "input_embed.conv_pos_embed.conv1.0"),
    (r"^position_convs\.1", DIT + "input_embed.conv_pos_embed.conv2.0"),
    (r"^project_out", DIT + "proj_out"),
    (r"^layers", DIT + "transformer_blocks"),
    (r"\.out\.", ".attn.to_out.0."),
    (r"\.up\.", ".ff.ff.0.0."),
    (r"\.down\.", ".ff.ff.2."),
)
_HIFT_NAMES = (
    (r"^excitation\.mix", "m_source.l_linear"),
    (r"^pitch\.ahead", "f0_predictor.condnet.0"),
    *((rf"^pitch\.behind\.{index}", f"f0_predictor.condnet.{2 * index + 2}") for index in range(4)),
    (r"^pitch\.out", "f0_predictor.classifier"),
    (r"^stages\.(\d)\.source_down", r"source_downs.\1"),
    (r"^stages\.(\d)\.source_block", r"source_resblocks.\1"),
    *(
        (rf"^stages\.{stage}\.blocks\.{block}", f"resblocks.{stage * len(KERNELS) + block}")
        for stage in range(len(RATES))
        for block in range(len(KERNELS))
    ),
    (r"(resblocks\.\d)\.(\d)\.(\w+)", r"\1.\3.\2"),
    (r"\.inverse$", ".alpha"),
)

Derived = dict[str, Callable[[], Tensor]]


def load_flow(weights: Weights, device: torch.device, dtype: torch.dtype) -> Flow:
    dit = weights.under(DIT)
    config = _flow_config(weights, dit)
    dit.ignore("rotary_embed.inv_freq")
    time = _time_embedding(dit, config.width)

    def modulation(name: str, parts: int, scales: tuple[int, ...]) -> Tensor:
        table = _linear(dit, f"{name}.linear", F.silu(time), parts * config.width).unflatten(1, (parts, -1))
        for scale in scales:
            table[:, scale] += 1
        return table

    derived: Derived = {"final_modulation": partial(modulation, "norm_out", 2, (0,))}
    for index in range(config.layers):
        name = f"transformer_blocks.{index}.attn_norm"
        derived[f"layers.{index}.modulation"] = partial(modulation, name, 6, (1, 4))
    with blank_weights():
        flow = Flow(config)
    fused = {"qkv": ("attn.to_q", "attn.to_k", "attn.to_v")}
    load_module(flow, weights, device=device, dtype=dtype, renames=_FLOW_NAMES, fused=fused, derived=derived)
    store_channels_last(flow)
    return flow


def load_hift(weights: Weights, device: torch.device) -> Hift:
    """Always in float32: the vocoder is a fifteenth of the work, and its rounding is audible."""
    weights = weights.without_prefix("generator.")
    width = weights.shape("conv_pre.weight")[0]
    with blank_weights():
        hift = Hift(width, pitch_width=weights.shape("f0_predictor.condnet.0.weight")[0])

    derived: Derived = {}
    for index, (rate, kernel) in enumerate(zip(RATES, UPSAMPLE_KERNELS, strict=True)):
        shape = (width >> (index + 1), width >> index, kernel)
        weight = weights.take(f"ups.{index}.weight", shape)
        bias = weights.take(f"ups.{index}.bias", shape[:1])
        derived[f"stages.{index}.up.weight"] = partial(_polyphase, weight.float(), rate)
        derived[f"stages.{index}.up.bias"] = partial(bias.repeat, rate)
    load_module(hift, weights, device=device, dtype=torch.float32, renames=_HIFT_NAMES, derived=derived)

    hift.pitch.double()
    store_channels_last(hift)
    for module in hift.modules():
        if isinstance(module, Activation):
            module.inverse = 1 / (module.alpha + 1e-9)
    return hift


def _flow_config(weights: Weights, dit: Weights) -> FlowConfig:
    blocks = dit.under("transformer_blocks.")
    rotary = "rotary_embed.inv_freq"
    head_size = 2 * dit.shape(rotary)[0] if rotary in dit else FlowConfig.head_size
    numbers = [int(key.partition(".")[0]) for key in blocks.keys()]  # noqa: SIM118 - not a dict
    return FlowConfig(
        layers=1 + max(numbers, default=0),
        width=dit.shape("input_embed.proj.weight")[0],
        heads=blocks.shape("0.attn.to_q.weight")[0] // head_size,
        head_size=head_size,
        ffn_width=blocks.shape("0.ff.ff.0.0.weight")[0],
        lookahead_width=weights.shape("pre_lookahead_layer.conv1.weight")[0],
    )


def _time_embedding(dit: Weights, width: int) -> Tensor:
    """`[steps, width]`."""
    half = TIME_FEATURES // 2
    frequencies = (torch.arange(half) * -(math.log(10_000) / (half - 1))).exp()
    angles = 1000 * torch.tensor(TIMES[:-1])[:, None] * frequencies
    hidden = _linear(dit, "time_embed.time_mlp.0", torch.cat([angles.sin(), angles.cos()], dim=1), width)
    return _linear(dit, "time_embed.time_mlp.2", F.silu(hidden), width)


def _linear(weights: Weights, name: str, x: Tensor, out: int) -> Tensor:
    weight, bias = weights.take(f"{name}.weight", (out, x.shape[1])), weights.take(f"{name}.bias", (out,))
    return F.linear(x.to(weight.device), weight.float(), bias.float())


def _polyphase(weight: Tensor, rate: int) -> Tensor:
    """Fold "repeat each step `rate` times, then convolve" into one short convolution at the input's rate.

    `[out, in, kernel]` to `[rate * out, in, 3]`: taps that land on copies of the same step are summed.
    """
    offsets = torch.arange(rate)[:, None] + torch.arange(1 - weight.shape[-1], 1)  # [rate, kernel]
    lands_on = F.one_hot(offsets // rate + UPSAMPLE_TAPS - 1, UPSAMPLE_TAPS).to(weight)
    return torch.einsum("oik,rkt->roit", weight, lands_on).flatten(0, 1)
