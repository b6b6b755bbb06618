"""AudioVAE V2: 16 kHz audio to patches, and patches to 48 kHz audio. Both run in float32."""

import math
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

import torch
from torch import Tensor, nn

from legato.contract.frames import FrameSpec
from legato.models.latent.decoder import State, StreamingVae
from legato.models.voxcpm2.causal_layers import (
    DILATIONS,
    KERNEL,
    Activation,
    Affine,
    Chain,
    Depthwise,
    Layer,
    ResidualUnits,
    convolution,
    upsampling,
)
from legato.models.voxcpm2.config import Config, Vae
from legato.nn.carry import Carry
from legato.nn.weights import Weights

FILES = "audiovae.*"
_PATCHES_ENCODED_AT_ONCE = 8


def open_weights(folder: Path) -> Weights:
    converted = folder / "audiovae.safetensors"
    path = converted if converted.exists() else folder / "audiovae.pth"
    return Weights.open(path).without_prefix("state_dict/")


class VaeEncoder(nn.Module):
    """Encodes a reference clip as patches of latents."""

    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__()
        self._config = config
        self.chain = Chain(_encoder_layers(config.audio_vae_config, weights.under("encoder.")))
        self.blank = nn.Buffer(torch.zeros(1, self.chain.state_size))

    def forward(self, audio: Tensor) -> Tensor:
        """Whole patches of audio [samples] to their posterior means [patches, latent_width]."""
        state: Tensor = self.blank
        means = []
        # In slices, because two minutes at once would take gigabytes.
        for part in audio.to(state.device).split(
            _PATCHES_ENCODED_AT_ONCE * self._config.clip_samples_per_patch
        ):
            carry = Carry(state)
            means.append(self.chain(part[None, :, None], carry))
            state = carry.next_state
        return torch.cat(means, dim=1).view(-1, self._config.latent_width)


class VaeDecoder(StreamingVae):
    """Decodes patches to audio as they come."""

    keeps_50_db_in_tf32 = True

    def __init__(self, config: Config, weights: Weights) -> None:
        super().__init__()
        vae = config.audio_vae_config
        self._latent_dim = vae.latent_dim
        self.chain = Chain(_decoder_layers(vae, weights.under("decoder.")))
        self.blank = nn.Buffer(torch.zeros(1, self.chain.state_size))
        self.spec = FrameSpec(
            token_width=1,
            vocab_size=2,
            latent_width=config.latent_width,
            sample_rate=vae.out_sample_rate,
            samples_per_frame=config.patch_size * math.prod(vae.decoder_rates),
            lookahead=0,
            reach=math.ceil(_frames_reached(vae) / config.patch_size),
        )

    def blank_state(self) -> State:
        return (self.blank,)

    def forward(self, patches: Tensor, ends: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        carry = Carry(state[0])
        samples = self.chain(patches.view(len(patches), -1, self._latent_dim), carry)
        return samples.flatten(1).tanh(), carry.next_state


def _encoder_layers(vae: Vae, weights: Weights) -> Iterator[Layer]:
    channels = vae.encoder_dim
    yield convolution(weights.under("block.0."), 1, channels, KERNEL)
    for number, stride in enumerate(vae.encoder_rates, start=1):
        block = weights.under(f"block.{number}.block.")
        yield ResidualUnits(block, 0, channels)
        snake = Activation(block.under("3."), channels)
        yield convolution(block.under("4."), channels, 2 * channels, 2 * stride, stride, after=snake)
        channels *= 2
    yield convolution(weights.under("fc_mu."), channels, vae.latent_dim, kernel=3)
    weights.ignore("fc_logvar.*")


def _decoder_layers(vae: Vae, weights: Weights) -> Iterator[Layer]:
    channels = vae.decoder_dim
    rates = len(vae.sr_bin_boundaries) + 1
    rate = bisect_left(vae.sr_bin_boundaries, vae.out_sample_rate)
    weights.ignore("sr_bin_boundaries")  # a copy of the config's
    yield Depthwise(weights.under("model.0."), vae.latent_dim)
    yield convolution(weights.under("model.1."), vae.latent_dim, channels, kernel=1)
    for number, stride in enumerate(vae.decoder_rates, start=2):
        tables, block = weights.under(f"sr_cond_model.{number}."), weights.under(f"model.{number}.block.")
        scale, bias = (tables.take(f"{name}_embed.weight", (rates, channels)) for name in ("scale", "bias"))
        yield Affine(scale[rate].float(), bias[rate].float())
        snake = Activation(block.under("0."), channels)
        yield upsampling(block.under("1."), channels, channels // 2, stride, after=snake)
        channels //= 2
        yield ResidualUnits(block, 2, channels)
    last = len(vae.decoder_rates) + 2
    snake = Activation(weights.under(f"model.{last}."), channels)
    yield convolution(weights.under(f"model.{last + 1}."), channels, 1, KERNEL, after=snake)


def _frames_reached(vae: Vae) -> int:
    """How many earlier VAE frames a frame's first sample depends on."""
    steps = KERNEL - 1
    for stride in reversed(vae.decoder_rates):
        steps = math.ceil((steps + (KERNEL - 1) * sum(DILATIONS)) / stride) + 1
    return steps + KERNEL - 1
