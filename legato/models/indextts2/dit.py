"""The flow's velocity estimator: a transformer with U-Net skips, under a WaveNet head.

A sequence is a known prefix (the voice prompt, and any finished speech) followed by new frames, and only the
new frames' velocity is computed. Rows of a batch are padded on the left, so all of them end together: the
head's reflection at the right edge is then right for every row, and only attention needs a mask.

Whatever depends on time alone is a table with a row for each Euler step (see `time_tables`).
"""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.indextts2.config import MEL_BINS, STYLE_WIDTH, DitConfig, FlowConfig, WaveNetConfig
from legato.models.indextts2.files import s2mel_part
from legato.models.indextts2.time_tables import TimeTables
from legato.nn.convolution import Conv, store_channels_last
from legato.nn.kernels.norm import AddNorm
from legato.nn.kernels.rope import RotateAndStore, Rotation
from legato.nn.kernels.swiglu import SiluGate
from legato.nn.kernels.tanh_gate import TanhGate
from legato.nn.packing import pack_linears
from legato.nn.weights import Weights, blank_weights, load_module

_ROPE_BASE = 10_000.0
_NORM_EPS = 1e-5


class Block(nn.Module):
    def __init__(self, width: int, heads: int, takes_skip: bool) -> None:
        super().__init__()
        inner = -(-(8 * width // 3) // 256) * 256
        self.skip_in_linear = nn.Linear(2 * width, width) if takes_skip else None
        self.wqkv = nn.Linear(width, 3 * width, bias=False)
        self.rotate = RotateAndStore(heads, heads, width // heads, rotary=True)
        self.wo = nn.Linear(width, width, bias=False)
        self.norm = AddNorm(width, _NORM_EPS, centred=False)
        self.gate_up = nn.Linear(width, 2 * inner, bias=False)
        self.gate = SiluGate(inner)
        self.w2 = nn.Linear(inner, width, bias=False)

    def forward(
        self, x: Tensor, normed: Tensor, modulation: Tensor, rotation: Rotation, mask: Tensor, keep: int
    ) -> tuple[Tensor, Tensor]:
        """x [rows, n, width] and its norm, to two terms of the output for the last `keep` frames.

        `modulation` [rows, 2, width] is the scale and shift of the norm in the block's middle.
        """
        q, k, v = (part.transpose(1, 2) for part in self.rotate(self.wqkv(normed), rotation, None))
        mixed = F.scaled_dot_product_attention(q[:, :, -keep:], k, v, mask)
        x, normed = self.norm(
            x[:, -keep:], self.wo(mixed.transpose(1, 2).flatten(2)), *modulation.chunk(2, 1)
        )
        return x, self.w2(self.gate(self.gate_up(normed)))


class WaveNet(nn.Module):
    def __init__(self, config: WaveNetConfig) -> None:
        super().__init__()
        width, layers = config.hidden_dim, config.num_layers
        self.margin = config.kernel_size // 2
        self.reach = layers * self.margin
        self.in_layers = nn.ModuleList(
            Conv(width, 2 * width, config.kernel_size, bias=False) for _ in range(layers)
        )
        self.gate = TanhGate(width)
        self.res_skip_layers = nn.ModuleList(
            nn.Linear(width, 2 * width if layer < layers - 1 else width) for layer in range(layers)
        )

    def forward(self, x: Tensor, gate_biases: Tensor, total: Tensor) -> Tensor:
        """Adds to `total` [rows, n, width], from x [rows, reach + n, width]: the layers use up the reach."""
        _, frames, width = total.shape
        for conv, mix, bias in zip(self.in_layers, self.res_skip_layers, gate_biases.unbind(1), strict=True):
            reflection = [x[:, -2 - step, None] for step in range(self.margin)]
            mixed = mix(self.gate(conv(torch.cat([x, *reflection], dim=1)), bias))
            total += mixed[:, -frames:, -width:]
            if mixed.shape[2] > width:
                x = x[:, self.margin :] + mixed[..., :width]
        return total


class Dit(nn.Module):
    """The network that the flow's solver calls at each Euler step."""

    rope_rates: Tensor  # [head size]: each twice, and negated in the first half
    norm_table: Tensor  # [steps, 2 * depth + 1, scale and shift, width]
    gate_table: Tensor  # [steps, WaveNet layers, 2 * head width]
    final_table: Tensor  # [steps, scale and shift, head width]

    def __init__(self, config: FlowConfig, steps: int) -> None:
        super().__init__()
        width, depth, head_width = config.DiT.hidden_dim, config.DiT.depth, config.wavenet.hidden_dim
        self.steps = steps
        head_size = width // config.DiT.num_heads
        exponents = torch.arange(0, head_size, 2, device="cpu") / head_size
        rates = 1 / _ROPE_BASE**exponents
        self.register_buffer("rope_rates", torch.cat([-rates, rates]), persistent=False)
        self.norm = AddNorm(width, _NORM_EPS, centred=False)
        self.final_norm = AddNorm(head_width, 1e-6, centred=True)
        self.cond_projection = nn.Linear(config.length_regulator.channels, width)
        self.cond_x_merge_linear = nn.Linear(2 * MEL_BINS + width + STYLE_WIDTH, width)
        self.layers = nn.ModuleList(Block(width, config.DiT.num_heads, i > depth // 2) for i in range(depth))
        self.skip_linear = nn.Linear(width + MEL_BINS, width)
        self.conv1 = nn.Linear(width, head_width)
        self.wavenet = WaveNet(config.wavenet)
        self.res_projection = nn.Linear(width, head_width)
        self.final_linear = nn.Linear(head_width, head_width)
        self.conv2 = nn.Conv1d(head_width, MEL_BINS, 1)
        self.register_buffer("norm_table", torch.empty(steps, 2 * depth + 1, 2, width))
        self.register_buffer("gate_table", torch.empty(steps, config.wavenet.num_layers, 2 * head_width))
        self.register_buffer("final_table", torch.empty(steps, 2, head_width))

    def condition(self, known: Tensor, content: Tensor, style: Tensor) -> Tensor:
        """The part of the input that no step changes, as [frames, width].

        `known` [prefix, MEL_BINS] is the mel of the first frames of `content` [frames, channels].
        """
        merge = self.cond_x_merge_linear
        frames, dtype = len(content), merge.weight.dtype
        mel = F.pad(known, (0, 0, 0, frames - len(known)))
        parts = mel.to(dtype), self.cond_projection(content.to(dtype)), style.to(dtype).expand(frames, -1)
        return F.linear(torch.cat(parts, dim=1), merge.weight[:, MEL_BINS:], merge.bias)

    def forward(self, noisy: Tensor, condition: Tensor, lengths: Tensor, step: Tensor) -> Tensor:
        """The velocity [rows, n, MEL_BINS] of the last n frames.

        `noisy` [rows, n, MEL_BINS] is zero where a frame is known. Each row of `condition` [rows, frames,
        width] ends in `lengths` real frames, and is at Euler step `step`.
        """
        new, frames = noisy.shape[1], condition.shape[1]
        tail = new + self.wavenet.reach
        noisy = F.pad(noisy.to(condition.dtype), (0, 0, self.wavenet.reach, 0))
        x = condition.clone()
        x[:, -tail:] += F.linear(noisy, self.cond_x_merge_linear.weight[:, :MEL_BINS])

        positions = torch.arange(-frames, 0, device=x.device) + lengths[:, None]
        # Finite, because padding can fill the first block of keys that an attention kernel sees.
        mask = (positions < 0).to(x.dtype) * (torch.finfo(x.dtype).min / 2)
        angles = positions[..., None, None] * self.rope_rates
        x = self._transform(x, self.norm_table[step], (angles.cos(), angles.sin()), mask[:, None, None], tail)

        x = self.skip_linear(torch.cat([x, noisy], dim=-1))
        x = self.wavenet(self.conv1(x), self.gate_table[step], self.res_projection(x[:, -new:].contiguous()))
        _, x = self.final_norm(x, None, *self.final_table[step].chunk(2, 1))
        return F.linear(self.final_linear(x), self.conv2.weight[..., 0], self.conv2.bias)

    def _transform(self, x: Tensor, norms: Tensor, rotation: Rotation, mask: Tensor, tail: int) -> Tensor:
        """Between blocks the signal is `x + update`, which the next norm adds up."""
        skips: list[Tensor] = []
        update: Tensor | None = None
        for index, block in enumerate(self.layers):
            if callable(block.skip_in_linear) and update is not None:
                x, update = block.skip_in_linear(torch.cat([x + update, skips.pop()], dim=-1)), None
            x, normed = self.norm(x, update, *norms[:, 2 * index].chunk(2, 1))
            if 0 < index <= len(self.layers) // 2:
                skips.append(x)
            keep = tail if index == len(self.layers) - 1 else x.shape[1]
            x, update = block(x, normed, norms[:, 2 * index + 1], rotation, mask, keep)
        return self.norm(x, update, *norms[:, -1].chunk(2, 1))[1]


def load_dit(config: FlowConfig, s2mel: Weights, steps: int, device: torch.device, dtype: torch.dtype) -> Dit:
    with blank_weights():
        dit = Dit(config, steps)
    weights = s2mel_part(s2mel, "cfm").under("estimator.")
    tables = TimeTables(config, weights, steps)
    renames = [
        (r"^layers\.", "transformer.layers."),
        (r"\.wo\.", ".attention.wo."),
        (r"\.w2\.", ".feed_forward.w2."),
        (r"^(wavenet\..*)\.(weight|bias)$", r"\1.conv.conv.\2"),
        (r"^final_linear\.", "final_layer.linear."),
    ]
    derived: dict[str, Callable[[], Tensor]] = {
        "norm_table": tables.norms,
        "gate_table": tables.gates,
        "final_table": tables.final,
    }
    for key, blank in dit.state_dict().items():
        owner, name = key.rsplit(".", 2)[0], key.rsplit(".", 2)[-2:]
        if name == ["wqkv", "weight"]:
            derived[key] = partial(_qkv, weights.under(f"transformer.{owner}."), config.DiT)
        elif name == ["gate_up", "weight"]:
            derived[key] = partial(_gate_up, weights.under(f"transformer.{owner}."), blank.shape)
        elif owner == "wavenet.res_skip_layers" and name[1] == "weight":
            derived[key] = partial(_pointwise, weights.under(key.removesuffix("weight")), blank.shape)
    load_module(dit, weights, device=device, dtype=dtype, renames=renames, derived=derived)
    store_channels_last(dit)
    pack_linears(dit.layers)
    return dit


def _qkv(block: Weights, config: DitConfig) -> Tensor:
    """The makers rotate adjacent channels together, and our kernel a head's two halves.

    Attention cannot tell if queries and keys are reordered alike: even channels first, then odd ones.
    """
    width = config.hidden_dim
    qk, v = block.take("attention.wqkv.weight", (3 * width, width)).split([2 * width, width])
    return torch.cat([qk.view(2 * config.num_heads, -1, 2, width).transpose(1, 2).flatten(0, 2), v])


def _gate_up(block: Weights, shape: torch.Size) -> Tensor:
    half = shape[0] // 2, shape[1]
    return torch.cat([block.take(f"feed_forward.{name}.weight", half) for name in ("w1", "w3")])


def _pointwise(layer: Weights, shape: torch.Size) -> Tensor:
    return layer.take("conv.conv.weight", (*shape, 1))[..., 0]
