"""The flow's velocity estimator: a transformer with U-Net skips, under a WaveNet head.

A sequence is a known prefix (the voice prompt, and any finished speech) followed by new frames, and only the
new frames' velocity is computed. Rows of a batch are padded on the left, so all of them end together: the
head's reflection at the right edge is then right for every row, and only attention needs a mask.

Whatever depends on time alone is a table with a row for each Euler step (see `time_tables`).
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from legato.models.indextts2.config import MEL_BINS, STYLE_WIDTH, FlowConfig, WaveNetConfig
from legato.models.indextts2.files import s2mel_part
from legato.models.indextts2.time_tables import TimeTables
from legato.nn.packing import pack_linears
from legato.nn.weights import Weights, load_module

_ROPE_BASE = 10_000.0


def _modulated_norm(x: Tensor, modulation: Tensor) -> Tensor:
    """x [rows, n, width], by each row's scale and shift [rows, 2, width]."""
    return torch.addcmul(modulation[:, 1:], F.rms_norm(x, x.shape[-1:], eps=1e-5), modulation[:, :1])


def _rotate(x: Tensor, turns: Tensor) -> Tensor:
    """RoPE on adjacent pairs: x [rows, n, 2, heads, size] by the unit complex numbers in `turns`."""
    pairs = torch.view_as_complex(x.float().unflatten(-1, (-1, 2)))
    return torch.view_as_real(pairs * turns).flatten(-2).to(x.dtype)


class Block(nn.Module):
    def __init__(self, width: int, heads: int, takes_skip: bool) -> None:
        super().__init__()
        inner = -(-(8 * width // 3) // 256) * 256
        self.heads = heads
        self.skip_in_linear = nn.Linear(2 * width, width) if takes_skip else None
        self.wqkv = nn.Linear(width, 3 * width, bias=False)
        self.wo = nn.Linear(width, width, bias=False)
        self.w1 = nn.Linear(width, inner, bias=False)
        self.w3 = nn.Linear(width, inner, bias=False)
        self.w2 = nn.Linear(inner, width, bias=False)

    def forward(self, x: Tensor, norms: Tensor, turns: Tensor, mask: Tensor, keep: int) -> Tensor:
        """x [rows, n, width] to the outputs for its last `keep` frames. `norms` is [rows, 2, 2, width]."""
        qkv = self.wqkv(_modulated_norm(x, norms[:, 0])).unflatten(-1, (3, self.heads, -1))
        q, k = _rotate(qkv[:, :, :2], turns).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q[:, :, -keep:], k, qkv[:, :, 2].transpose(1, 2), mask)
        x = self.wo(mixed.transpose(1, 2).flatten(2)).add_(x[:, -keep:])
        h = _modulated_norm(x, norms[:, 1])
        return self.w2(F.silu(self.w1(h), inplace=True).mul_(self.w3(h))).add_(x)


class WaveNet(nn.Module):
    def __init__(self, config: WaveNetConfig) -> None:
        super().__init__()
        width, layers = config.hidden_dim, config.num_layers
        self.margin = config.kernel_size // 2
        self.reach = layers * self.margin
        self.in_layers = nn.ModuleList(nn.Conv1d(width, 2 * width, config.kernel_size) for _ in range(layers))
        self.res_skip_layers = nn.ModuleList(
            nn.Conv1d(width, 2 * width if layer < layers - 1 else width, 1) for layer in range(layers)
        )

    def forward(self, x: Tensor, gate_biases: Tensor) -> Tensor:
        """[rows, width, reach + n] to [rows, width, n]: each layer uses up some of the left context."""
        width, frames = x.shape[1], x.shape[2] - self.reach
        total = torch.zeros_like(x[..., -frames:])
        for conv, mix, bias in zip(self.in_layers, self.res_skip_layers, gate_biases.unbind(1), strict=True):
            value, gate = conv(F.pad(x, (0, self.margin), mode="reflect")).add_(bias[..., None]).chunk(2, 1)
            mixed = mix(value.tanh() * gate.sigmoid())
            total += mixed[:, -width:, -frames:]
            x = x[..., self.margin :] + mixed[:, :width]
        return total


class Dit(nn.Module):
    rope_rates: Tensor  # [head size / 2]
    norm_table: Tensor  # [steps, 2 * depth + 1, scale and shift, width]
    gate_table: Tensor  # [steps, WaveNet layers, 2 * head width]
    final_table: Tensor  # [steps, scale and shift, head width]

    def __init__(self, config: FlowConfig, steps: int) -> None:
        super().__init__()
        width, depth, head_width = config.DiT.hidden_dim, config.DiT.depth, config.wavenet.hidden_dim
        self.steps = steps
        head_size = width // config.DiT.num_heads
        exponents = torch.arange(0, head_size, 2, device="cpu") / head_size
        self.register_buffer("rope_rates", 1 / _ROPE_BASE**exponents, persistent=False)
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
        x = self._transform(x, self.norm_table[step], self._turns(positions), mask[:, None, None], tail)

        x = self.skip_linear(torch.cat([x, noisy], dim=-1))
        x = self.wavenet(self.conv1(x).mT, self.gate_table[step]).mT + self.res_projection(x[:, -new:])
        final = self.final_table[step]
        x = torch.addcmul(final[:, 1:], F.layer_norm(x, x.shape[-1:], eps=1e-6), final[:, :1])
        return F.linear(self.final_linear(x), self.conv2.weight[..., 0], self.conv2.bias)

    def _turns(self, positions: Tensor) -> Tensor:
        angles = positions[..., None, None, None] * self.rope_rates
        return torch.complex(angles.cos(), angles.sin())  # [rows, frames, 1, 1, head_size / 2]

    def _transform(self, x: Tensor, norms: Tensor, turns: Tensor, mask: Tensor, tail: int) -> Tensor:
        skips: list[Tensor] = []
        for index, block in enumerate(self.layers):
            if callable(block.skip_in_linear):
                x = block.skip_in_linear(torch.cat([x, skips.pop()], dim=-1))
            keep = tail if index == len(self.layers) - 1 else x.shape[1]
            x = block(x, norms[:, 2 * index : 2 * index + 2], turns, mask, keep)
            if index < len(self.layers) // 2:
                skips.append(x)
        return _modulated_norm(x, norms[:, -1])


def load_dit(config: FlowConfig, s2mel: Weights, steps: int, device: torch.device, dtype: torch.dtype) -> Dit:
    with torch.device("meta"):
        dit = Dit(config, steps)
    weights = s2mel_part(s2mel, "cfm").under("estimator.")
    tables = TimeTables(config, weights, steps)
    renames = [
        (r"^layers\.", "transformer.layers."),
        (r"\.(wqkv|wo)\.", r".attention.\1."),
        (r"\.(w[123])\.", r".feed_forward.\1."),
        (r"^(wavenet\..*)\.(weight|bias)$", r"\1.conv.conv.\2"),
        (r"^final_linear\.", "final_layer.linear."),
    ]
    derived = {"norm_table": tables.norms, "gate_table": tables.gates, "final_table": tables.final}
    load_module(dit, weights, device=device, dtype=dtype, renames=renames, derived=derived)
    pack_linears(dit.layers)
    return dit
