"""Ming's code2wav: the VAE's decoder, which interpolates frames, runs a transformer and inverts an STFT.

A frame's later positions are interpolated towards the next frame, and each position's samples overlap the
next three's. So the output trails the input by 70 ms, and every pass has the same shape: it starts half a
frame before its first patch, and stops half a frame short of its last.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

from legato.contract.frames import FrameSpec
from legato.contract.settings import StageSettings
from legato.models.latent.decoder import PatchDecoder, State, StreamingVae
from legato.models.ming.config import Config
from legato.models.ming.window import WindowAttention, blank_cache
from legato.nn.checkpoint import find_checkpoint, read_config
from legato.nn.device import place
from legato.nn.kernels.choice import choose_kernels
from legato.nn.llama import FUSED, LlamaStack
from legato.nn.packing import pack_linears
from legato.nn.weights import Weights, blank_weights, load_module

HOPS_PER_WINDOW = 4
_MAX_MAGNITUDE = 100.0


class InverseStft(nn.Module):
    """Always in float32."""

    window: Tensor

    def __init__(self, hop: int) -> None:
        super().__init__()
        self._hop = hop
        self.window = nn.Buffer(torch.empty(HOPS_PER_WINDOW * hop))

    def blank_overlap(self) -> Tensor:
        """[1, 2, hops, hop]: the sums so far of the samples still to come, and of their squared windows."""
        return self.window.new_zeros(1, 2, HOPS_PER_WINDOW - 1, self._hop)

    def forward(self, spectra: Tensor, real: Tensor, overlap: Tensor) -> tuple[Tensor, Tensor]:
        """Log magnitudes and phases [rows, n, 2 * bins], where `real` [rows, n], to [rows, n * hop]."""
        count = spectra.shape[1]
        log_magnitude, phase = spectra.float().chunk(2, dim=-1)
        magnitude = log_magnitude.exp().clamp(max=_MAX_MAGNITUDE)
        # The first and last bins of a real signal have no imaginary part, and cuFFT relies on that.
        sines = functional.pad(phase[..., 1:-1].sin(), (1, 1))
        signal = torch.fft.irfft(torch.complex(magnitude * phase.cos(), magnitude * sines))
        window = self.window * real[..., None]
        pieces = torch.stack([signal * window, window.square()], dim=1).unflatten(3, (-1, self._hop))
        sums = functional.pad(overlap, (0, 0, 0, count))  # [rows, 2, n + hops, hop]
        for hop in range(HOPS_PER_WINDOW):
            sums[:, :, hop : hop + count] += pieces[:, :, :, hop]
        samples = sums[:, 0, :count] / sums[:, 1, :count].clamp(min=1e-11)
        return samples.flatten(1), sums[:, :, count:]


class VaeDecoder(StreamingVae):
    def __init__(self, config: Config) -> None:
        super().__init__()
        vae = config.audio_tokenizer_config
        stack, hop = vae.dec_kwargs.backbone, vae.dec_kwargs.output_dim
        self._window, self._latent_dim = stack.window, config.latent_dim
        self._patch_frames, self._frame_positions = config.patch_frames, vae.patch_size
        self._lag = vae.patch_size // 2
        self.fc1 = nn.Linear(config.latent_dim, stack.hidden_size)
        self.decoder = LlamaStack(stack.llama())
        self.out = nn.Linear(stack.hidden_size, HOPS_PER_WINDOW * hop + 2)
        self.istft = InverseStft(hop)

        self.delay = self._lag * hop + (HOPS_PER_WINDOW - 1) * hop // 2
        # Back from where a segment stopped: the lag, the overlap, each layer's window, the interpolation.
        positions = self._lag + HOPS_PER_WINDOW - 1 + stack.num_hidden_layers * (self._window - 1) + self._lag
        self.spec = FrameSpec(
            token_width=0,
            latent_width=config.latent_width,
            sample_rate=vae.sample_rate,
            samples_per_frame=config.samples_per_patch,
            lookahead=0,
            reach=math.ceil(positions / (config.patch_frames * vae.patch_size)),
        )

    def blank_state(self) -> State:
        overlap = self.istft.blank_overlap()
        return (
            torch.tensor([-self._lag], device=overlap.device),  # the next position
            overlap.new_zeros(1, 1, self._latent_dim),  # the last frame
            blank_cache(self.decoder.config, self._window, self.decoder.norm.weight),
            overlap,
        )

    def forward(self, patches: Tensor, ends: Tensor, *state: Tensor) -> tuple[Tensor, ...]:
        start, last_frame, cache, overlap = state
        new = patches.view(len(patches), -1, self._latent_dim)
        real_frames = new.shape[1] - ends * self._patch_frames  # [rows]
        # At both ends of a segment, the interpolation holds the outermost frame.
        frames = torch.cat([torch.where(start[:, None, None] < 0, new[:, :1], last_frame), new], dim=1)
        held = torch.arange(frames.shape[1], device=frames.device).minimum(real_frames[:, None])
        frames = frames.take_along_dim(held[..., None], dim=1)
        fractions = (torch.arange(self._frame_positions, device=frames.device) + 0.5) / self._frame_positions
        x = torch.lerp(frames[:, :-1, None], frames[:, 1:, None], fractions[:, None]).flatten(1, 2)

        attention = WindowAttention(cache, start, x.shape[1])
        spectra = self.out(self.decoder(self.fc1(x.to(cache.dtype)), attention))
        end = start + self._lag + real_frames * self._frame_positions
        real = (attention.positions >= 0) & (attention.positions < end[:, None])
        samples, overlap = self.istft(spectra, real, overlap)
        return samples, start + x.shape[1], frames[:, -1:], attention.next_cache(), overlap


def load_decoder(config: Config, weights: Weights, device: torch.device, dtype: torch.dtype) -> VaeDecoder:
    with blank_weights():
        decoder = VaeDecoder(config)
    weights = weights.under("audio.decoder.")
    weights.ignore("decoder.embed_tokens.weight")
    load_module(
        decoder, weights, device=device, dtype=dtype, renames=[(r"^(out|istft)\.", r"head.\1.")], fused=FUSED
    )
    decoder.istft.window = weights.take("head.istft.window").to(device, torch.float32)
    return decoder


def load(settings: StageSettings) -> PatchDecoder:
    placement = place(settings)
    folder = find_checkpoint(settings.model, ["config.json", "*.safetensors"], ["*.safetensors.index.json"])
    config = read_config(Config, folder / "config.json", "Ming-omni-tts")
    decoder = load_decoder(config, Weights.open(folder), placement.device, placement.dtype)
    choose_kernels(settings.kernels, placement.device, placement.dtype, decoder)
    return PatchDecoder(pack_linears(decoder), placement, settings)
