"""The real services in virtual time, so that load gives the same figures on any machine."""

from dataclasses import replace

import pytest

from benchmarks.simulation.loads import callers, listeners
from benchmarks.simulation.machine import noisy
from benchmarks.simulation.models import COSYVOICE3, VOXCPM2
from benchmarks.simulation.server import Deployment

SLOW_CARD = Deployment(machine=noisy(10))


@pytest.mark.parametrize(
    ("shape", "count", "seconds", "p95_s"),
    [(COSYVOICE3, 80, 10, 0.11), (COSYVOICE3, 240, 10, 0.3), (VOXCPM2, 300, 8, 0.2)],
)
def test_a_simulated_h100_starts_quickly_under_load(shape, count, seconds, p95_s):
    result = listeners(Deployment(shape), count, seconds)
    assert (result.refused, result.continuity) == (0, 1)
    assert result.first_audio_p95_s <= p95_s


@pytest.mark.slow
@pytest.mark.parametrize(("shape", "count"), [(COSYVOICE3, 600), (VOXCPM2, 1000)])
def test_at_twice_its_capacity_it_refuses_the_excess_and_keeps_its_promise_to_the_rest(shape, count):
    result = listeners(Deployment(shape), count, 12)
    assert result.refused and result.audio_per_s > 0.4 * count
    assert result.continuity >= 0.99 and result.first_audio_p95_s <= 1


def test_where_the_baseline_has_gaps_ours_has_none():
    baseline, ours = (callers(replace(SLOW_CARD, baseline=baseline), 24, 10) for baseline in (True, False))
    assert baseline.continuity < 0.5
    assert ours.continuity >= 0.99


@pytest.mark.slow
@pytest.mark.parametrize(("slowness", "count"), [(5, 100), (10, 50)])
def test_a_slower_card_that_is_overloaded_has_no_gaps_either(slowness, count):
    result = listeners(Deployment(machine=noisy(slowness)), count, 30)
    assert result.refused and result.continuity >= 0.99


def test_hardware_slower_than_real_time_starts_late_and_does_not_stutter():
    result = listeners(Deployment(machine=noisy(50)), 1, 40)
    assert (result.continuity, result.refused) == (1, 0)
    assert result.first_audio_p50_s > 4


@pytest.mark.parametrize("baseline", [False, True])
def test_a_seed_gives_the_same_run(baseline):
    first, second = (
        callers(replace(SLOW_CARD, baseline=baseline, devices=("cuda:0", "cuda:1")), 16, 2) for _ in range(2)
    )
    assert first == second
