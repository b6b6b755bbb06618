import itertools

import numpy as np
import pytest

from legato.audio.silence import LeadTrimmer, Pause, SilenceMeter

RATE = 1000


@pytest.mark.parametrize("chunk", [1, 7, 119, 120, 10_000])
def test_pauses_do_not_depend_on_the_chunks(chunk):
    runs = [(0, 5), (400, 10), (327, 119), (-32768, 1), (-327, 120), (328, 30), (0, 300), (900, 1), (0, 50)]
    samples = np.concatenate([np.full(count, level, "<i2") for level, count in runs])
    meter = SilenceMeter(RATE)
    found = [meter.feed(samples[at : at + chunk].tobytes()) for at in range(0, len(samples), chunk)]
    assert list(itertools.chain(*found)) == [Pause(0, 0.005), Pause(0.135, 0.255), Pause(0.285, 0.585)]
    assert (meter.trailing_s, meter.total_s) == (0.05, 0.636)


@pytest.mark.parametrize("chunk", [1, 7, 100, 10_000])
@pytest.mark.parametrize(
    ("runs", "trimmed"),
    [
        ([(0, 300), (5000, 100), (0, 300), (5000, 10)], 290),
        ([(100, 300), (-110, 100)], 290),  # a noise floor, and then a very soft sound
        ([(0, 9), (5000, 100)], 0),
        ([(0, 300)], 0),
        ([(0, 1995), (5000, 100)], 1985),
        ([(50, 2000), (5000, 100)], 0),
        ([(0, 0)], 0),
    ],
)
def test_only_the_silence_before_the_first_sound_is_trimmed(runs, trimmed, chunk):
    samples = np.concatenate([np.full(count, level, "<i2") for level, count in runs])
    trimmer = LeadTrimmer(RATE)
    parts = [
        trimmer.feed(samples[at : at + chunk].tobytes(), last=False) for at in range(0, len(samples), chunk)
    ]
    assert b"".join([*parts, trimmer.feed(b"", last=True)]) == samples[trimmed:].tobytes()
    assert trimmer.trimmed == trimmed
