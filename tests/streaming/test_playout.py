from pytest import approx

from legato.streaming.playout import Playout


def test_the_player_never_pauses_so_late_chunks_add_up():
    playout = Playout()
    playout.deliver(1.0, now=10.0)
    playout.deliver(1.0, now=11.06)
    assert (playout.underrun_s, playout.continuous) == (approx(0.06), True)
    playout.deliver(1.0, now=12.12)
    assert (playout.underrun_s, playout.continuous) == (approx(0.12), False)
    assert playout.slack(12.5) == approx(0.5)


def test_a_startup_buffer_is_slack():
    playout = Playout(startup_buffer_s=0.5)
    playout.deliver(0.1, now=0.0)
    assert playout.slack(0.2) == approx(0.4)


def test_a_pause_is_allowed_for_one_wait():
    playout = Playout()
    playout.deliver(1.0, now=0.0)
    playout.allow_pause()
    playout.deliver(1.0, now=60.0)
    assert playout.underrun_s == 0
    playout.observe(now=61.3)
    assert playout.underrun_s == approx(0.3)


def test_underruns_count_again_once_a_pause_is_forbidden():
    playout = Playout()
    playout.deliver(1.0, now=0.0)
    playout.allow_pause()
    playout.forbid_pause()
    playout.deliver(1.0, now=3.0)
    assert playout.underrun_s == approx(2.0)
