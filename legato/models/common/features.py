"""The spectral features that voice encoders take. All run on the CPU, on one mono clip."""

from functools import cache

import numpy as np
import soxr
import torch
import torch.nn.functional as F
from torch import Tensor
from transformers.audio_utils import mel_filter_bank

from legato.contract.frames import Samples
from legato.contract.voices import Clip
from legato.errors import InvalidRequestError

SPEECH_RATE = 16_000
"""What Whisper's and Kaldi's features expect."""

_SILENT_PEAK = 1e-3  # -60 dBFS


def check_reference(clip: Clip, *, min_s: float, max_s: float | None = None) -> None:
    """Refuse a clip that no voice can be taken from."""
    param = "ref_audio" if clip.role == "speaker" else clip.role
    seconds = len(clip.samples) / clip.sample_rate
    if seconds < min_s:
        fault = f"lasts {seconds:.2f} s, and this model needs at least {min_s:g} s"
    elif max_s is not None and seconds > max_s:
        fault = f"lasts {seconds:.1f} s, and this model takes at most {max_s:g} s"
    elif not np.isfinite(clip.samples).all():
        fault = "holds samples that are not finite"
    elif np.abs(clip.samples).max(initial=0) < _SILENT_PEAK:
        fault = "is silent"
    else:
        return
    raise InvalidRequestError(f"the reference audio {fault}", param=param)


def resample(samples: Samples, rate: int, to: int) -> Tensor:
    return torch.tensor(samples if rate == to else soxr.resample(samples, rate, to), dtype=torch.float32)


def log_mel(audio: Tensor, *, rate: int, fft: int, hop: int, bins: int = 80) -> Tensor:
    """HiFi-GAN's natural-log magnitude mel: `[samples]` to `[samples // hop, bins]`."""
    margin = (fft - hop) // 2
    padded = F.pad(audio[None], (margin, margin), mode="reflect")[0]
    magnitude = (_power(padded.unfold(0, fft, hop) * torch.hann_window(fft), fft) + 1e-9).sqrt()
    return (magnitude @ _slaney_filters(rate, fft, bins)).clamp(min=1e-5).log()


def whisper_log_mel(audio: Tensor, bins: int = 128) -> Tensor:
    """Whisper's features, without its padding to 30 s: 16 kHz `[samples]` to `[samples // 160, bins]`."""
    fft, hop = 400, 160
    padded = F.pad(audio[None], (fft // 2, fft // 2), mode="reflect")[0]
    power = _power(padded.unfold(0, fft, hop)[:-1] * torch.hann_window(fft), fft)
    decades = (power @ _slaney_filters(SPEECH_RATE, fft, bins)).clamp(min=1e-10).log10()
    return (decades.maximum(decades.max() - 8) + 4) / 4


def kaldi_fbank(audio: Tensor, bins: int = 80) -> Tensor:
    """Kaldi's log filterbank at its defaults, without dither: 16 kHz `[samples]` to `[frames, bins]`."""
    length, hop, fft = 400, 160, 512
    frames = audio.unfold(0, length, hop)
    frames = frames - frames.mean(dim=1, keepdim=True)
    emphasised = frames - 0.97 * torch.cat([frames[:, :1], frames[:, :-1]], dim=1)
    povey_window = torch.hann_window(length, periodic=False) ** 0.85
    energies = _power(emphasised * povey_window, fft) @ _kaldi_filters(fft, bins)
    return energies.clamp(min=torch.finfo(torch.float32).eps).log()


def _power(frames: Tensor, fft: int) -> Tensor:
    return torch.view_as_real(torch.fft.rfft(frames, fft)).square().sum(dim=-1)


@cache
def _slaney_filters(rate: int, fft: int, bins: int) -> Tensor:
    filters = mel_filter_bank(fft // 2 + 1, bins, 0, rate / 2, rate, norm="slaney", mel_scale="slaney")
    return torch.from_numpy(filters).float()  # [fft // 2 + 1, bins]


@cache
def _kaldi_filters(fft: int, bins: int) -> Tensor:
    filters = mel_filter_bank(
        fft // 2 + 1,
        bins,
        20,
        SPEECH_RATE / 2,
        SPEECH_RATE,
        mel_scale="kaldi",
        triangularize_in_mel_space=True,
    )
    return torch.from_numpy(filters).float()
