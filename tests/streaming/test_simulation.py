"""The real services in virtual time, so that load gives the same figures on any machine."""

from dataclasses import replace

import pytest

from benchmarks.simulation.loads import callers, listeners
from benchmarks.simulation.server import Deployment
from tests.support.simulated import noisy

SLOW_CARD = Deployment(machine=noisy(25))


def test_where_the_baseline_has_gaps_ours_has_none():
    baseline, ours = (callers(replace(SLOW_CARD, baseline=baseline), 8, 60) for baseline in (True, False))
    assert baseline.continuity < 0.88
    assert ours.continuity >= 0.99


def test_hardware_slower_than_real_time_starts_late_and_does_not_stutter():
    result = listeners(Deployment(machine=noisy(50)), 1, 100)
    assert (result.continuity, result.refused) == (1, 0)
    assert result.first_audio_p50_s > 4


@pytest.mark.parametrize("baseline", [False, True])
def test_a_seed_gives_the_same_run(baseline):
    first, second = (
        callers(replace(SLOW_CARD, baseline=baseline, devices=("cuda:0", "cuda:1")), 16, 8) for _ in range(2)
    )
    assert first == second
