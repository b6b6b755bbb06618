from benchmarks.simulation import Simulation


def test_where_the_baseline_has_gaps_ours_has_none_and_refuses_nobody():
    baseline, ours = (Simulation(4, baseline=baseline).run(150) for baseline in (True, False))
    assert 0.68 < baseline.continuity < 0.88
    assert ours.continuity >= 0.99
    assert ours.refused == 0
    assert ours.replies >= 0.9 * baseline.replies


def test_hardware_slower_than_real_time_starts_late_and_does_not_stutter():
    result = Simulation(1, slowness=10).run(200)
    assert (result.continuity, result.refused) == (1, 0)
    assert result.first_audio_p50_s > 4
