import kaldi_native_fbank
import numpy as np
import pytest
import torch

from legato.contract.voices import Clip
from legato.errors import InvalidRequestError
from legato.models.common.features import check_reference, kaldi_fbank, log_mel, resample, whisper_log_mel
from tests.support.references import reference

OMNI = "vllm_omni.model_executor.models.cosyvoice3.utils"
AUDIO = torch.randn(20_011, generator=torch.Generator().manual_seed(0)) * torch.linspace(0.001, 0.3, 20_011)


@pytest.mark.parametrize(("rate", "fft", "hop"), [(24_000, 1920, 480), (22_050, 1024, 256)])
def test_log_mel_matches_the_reference(rate, fft, hop):
    expected = reference(OMNI).mel_spectrogram(AUDIO[None], fft, 80, rate, hop, fft, 0, None)[0].T
    torch.testing.assert_close(log_mel(AUDIO, rate=rate, fft=fft, hop=hop), expected, atol=1e-4, rtol=0)


def test_whisper_features_match_the_reference():
    expected = reference(OMNI).log_mel_spectrogram(AUDIO, n_mels=128).T
    torch.testing.assert_close(whisper_log_mel(AUDIO), expected, atol=1e-4, rtol=0)


def test_fbank_matches_kaldi():
    options = kaldi_native_fbank.FbankOptions()
    options.frame_opts.dither, options.mel_opts.num_bins = 0, 80
    kaldi = kaldi_native_fbank.OnlineFbank(options)
    kaldi.accept_waveform(16_000, AUDIO.tolist())
    expected = np.stack([kaldi.get_frame(index) for index in range(kaldi.num_frames_ready)])
    np.testing.assert_allclose(kaldi_fbank(AUDIO), expected, atol=2e-3)  # float32 both, in bands of one bin


def test_resampling_keeps_a_tone_and_its_timing():
    def tone(rate):
        return np.sin(2 * np.pi * 440 * np.arange(rate) / rate).astype(np.float32)

    np.testing.assert_allclose(
        resample(tone(44_100), 44_100, 16_000)[200:-200], tone(16_000)[200:-200], atol=1e-3
    )


@pytest.mark.parametrize(
    ("seconds", "level", "fault"),
    [(0.2, 0.1, "at least 0.5 s"), (45, 0.1, "at most 30 s"), (2, 0, "silent"), (2, np.nan, "not finite")],
)
def test_an_unusable_reference_is_named(seconds, level, fault):
    with pytest.raises(InvalidRequestError, match=fault) as caught:
        check_reference(Clip(np.full(int(seconds * 8000), level, np.float32), 8000), min_s=0.5, max_s=30)
    assert caught.value.param == "ref_audio"
