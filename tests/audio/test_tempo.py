import numpy as np
import pytest

from legato.audio.tempo import Stretcher
from tests.support.sound import samples

RATE = 24_000
TONE = (10_000 * np.sin(2 * np.pi * 220 * np.arange(RATE) / RATE)).astype("<i2").tobytes()
SPEEDS = [0.25, 0.5, 0.9, 1, 1.3, 2, 4]


def stretch(stretcher, pcm, chunk_bytes):
    parts = [stretcher.process(pcm[at : at + chunk_bytes]) for at in range(0, len(pcm), chunk_bytes)]
    return b"".join(parts) + stretcher.finish()


@pytest.mark.parametrize("speed", SPEEDS)
def test_length_changes_and_pitch_does_not(speed):
    heard = samples(stretch(Stretcher(RATE, speed), TONE, 4000))
    assert len(heard) == round(RATE / speed)
    spectrum = np.abs(np.fft.rfft(heard * np.hanning(len(heard)), 4 * RATE)) ** 2
    assert spectrum[4 * 208 : 4 * 232].sum() > 0.99 * spectrum.sum()


@pytest.mark.parametrize("speed", SPEEDS)
def test_chunks_and_earlier_use_make_no_difference(speed):
    stretcher = Stretcher(RATE, speed)
    assert len({stretch(stretcher, TONE, chunk_bytes) for chunk_bytes in (202, 6144, len(TONE))}) == 1


@pytest.mark.parametrize("count", [0, 1, 100])
def test_very_short_audio(count):
    assert len(stretch(Stretcher(RATE, 0.5), TONE[: 2 * count], 4000)) == 4 * count
