"""The real services in virtual time, so that load gives the same figures on any machine."""

import pytest

from benchmarks.simulation.models import HEAVY_TALKER
from benchmarks.simulation.server import Scenario, simulate


def test_where_the_baseline_has_gaps_ours_has_none_and_refuses_nobody():
    baseline, ours = (simulate(Scenario(4, baseline=baseline), 150) for baseline in (True, False))
    assert 0.68 < baseline.continuity < 0.88
    assert ours.continuity >= 0.99
    assert ours.refused == 0
    assert ours.audio_per_s >= baseline.audio_per_s


@pytest.mark.parametrize(
    ("scenario", "least_audio_per_s"),
    [
        pytest.param(Scenario(16), 5.5, id="one GPU"),
        pytest.param(Scenario(16, one_gpu=False), 8.5, id="two GPUs"),
        pytest.param(Scenario(30, listen=True, slowness=0.7), 11, id="a faster GPU"),
        pytest.param(Scenario(30, listen=True, shape=HEAVY_TALKER), 8, id="a heavy talker"),
    ],
)
def test_beyond_capacity_those_who_are_admitted_hear_no_gaps(scenario, least_audio_per_s):
    result = simulate(scenario, 60)
    assert result.refused > result.admitted
    assert result.continuity >= 0.98  # one gap in about 60 replies
    assert result.audio_per_s >= least_audio_per_s


def test_hardware_slower_than_real_time_starts_late_and_does_not_stutter():
    result = simulate(Scenario(1, slowness=10), 200)
    assert (result.continuity, result.refused) == (1, 0)
    assert result.first_audio_p50_s > 4


@pytest.mark.parametrize("baseline", [False, True])
def test_a_seed_gives_the_same_run(baseline):
    first, second = (simulate(Scenario(16, baseline=baseline, one_gpu=False), 15) for _ in range(2))
    assert first == second
