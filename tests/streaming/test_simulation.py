"""The real services in virtual time, so that load gives the same figures on any machine."""

import pytest

from benchmarks.simulation.loads import listeners, streams
from benchmarks.simulation.server import Deployment


def test_where_the_baseline_has_gaps_ours_has_none_and_refuses_nobody():
    baseline, ours = (streams(Deployment(baseline=baseline), 4, 90) for baseline in (True, False))
    assert 0.65 < baseline.continuity < 0.88
    assert ours.continuity >= 0.99
    assert ours.refused == 0
    assert ours.audio_per_s >= 0.95 * baseline.audio_per_s


def test_hardware_slower_than_real_time_starts_late_and_does_not_stutter():
    result = listeners(Deployment(slowness=10), 1, 200)
    assert (result.continuity, result.refused) == (1, 0)
    assert result.first_audio_p50_s > 4


@pytest.mark.parametrize("baseline", [False, True])
def test_a_seed_gives_the_same_run(baseline):
    first, second = (streams(Deployment(baseline=baseline, one_gpu=False), 16, 15) for _ in range(2))
    assert first == second
