"""The load generator against scripted targets, in virtual time, where every figure is known exactly."""

import asyncio
import contextlib
import selectors
from itertools import pairwise
from xml.etree import ElementTree

import pytest
from pytest import approx

from legato import OverloadedError, UnavailableError
from legato.bench import (
    SENTENCES,
    Arrivals,
    Conversations,
    Listeners,
    Pcm,
    Workload,
    buffer_plot,
    find_capacity,
    percentile,
    run_load,
    summarise,
)

RATE = 1000


class SkippingSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        self.now += timeout or 0.0
        return super().select(0)


def in_virtual_time(coroutine):
    selector = SkippingSelector()
    loop = asyncio.SelectorEventLoop(selector)
    loop.time = lambda: selector.now
    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        return runner.run(coroutine)


def sound(seconds):
    return Pcm(b"\x00\x10" * round(seconds * RATE), RATE)


def silence(seconds):
    return Pcm(b"\x00\x00\xff\xff" * round(seconds * RATE / 2), RATE)


class Script:
    """Each step is a wait in seconds, audio to send, or an error to raise."""

    def __init__(self, *steps):
        self.steps, self.open = steps, 0

    async def speak(self, text):
        self.open += 1
        try:
            for step in self.steps:
                if isinstance(step, Pcm):
                    yield step
                elif isinstance(step, Exception):
                    raise step
                else:
                    await asyncio.sleep(step)
        finally:
            self.open -= 1


def load(target, demand=None, **settings):
    workload = Workload(demand or Listeners(1), **{"duration_s": 10, "ramp_s": 0, **settings})
    return in_virtual_time(run_load(target, workload))


def test_a_listener_hears_each_reply_out_before_asking_again():
    run = load(Script(0.25, sound(1), 0.5, sound(1.3)))
    assert [reply.asked_at for reply in run.replies] == approx([0, 2.55, 5.1, 7.65])
    summary = summarise(run)
    assert (summary.continuity, summary.underrun_max_s, summary.refused) == (1, 0, 0)
    assert (summary.first_audio_p95_s, summary.replies_per_s, summary.audio_per_s) == approx(
        (0.25, 0.4, 0.92)
    )


@pytest.mark.parametrize(("late_s", "continuity"), [(0.09, 1), (0.3, 0)])
def test_a_late_chunk_is_an_underrun(late_s, continuity):
    summary = summarise(load(Script(sound(1), 1 + late_s, sound(1))))
    assert (summary.underrun_max_s, summary.continuity) == approx((late_s, continuity))


def test_a_start_up_buffer_buys_continuity_with_first_audio():
    summary = summarise(load(Script(0.1, sound(1), 1.3, sound(1)), startup_buffer_s=0.5))
    assert (summary.continuity, summary.first_audio_p50_s) == approx((1, 0.6))


@pytest.mark.parametrize(
    ("steps", "first_audio_s"),
    [
        ([0.1, Pcm(silence(0.5).data + sound(1).data, RATE)], 0.6),
        ([0.1, silence(0.25), silence(0.25), 0.2, sound(1)], 0.6),
        ([0.1, silence(0.5), 0.55, sound(1), silence(1)], 0.65),
    ],
)
def test_padding_does_not_count_as_first_audio(steps, first_audio_s):
    summary = summarise(load(Script(*steps)))
    assert (summary.first_audio_p50_s, summary.padding_p50_s) == approx((first_audio_s, 0.5))


def test_a_refused_listener_asks_for_the_same_text_after_the_hint():
    run = load(Script(0.02, OverloadedError("full", retry_after_s=2)))
    assert all(2 <= later.asked_at - earlier.ended_at <= 2.5 for earlier, later in pairwise(run.replies))
    assert len({reply.text for reply in run.replies}) == 1
    summary = summarise(run)
    assert summary.refused == summary.requests >= 4
    assert (summary.continuity, summary.first_audio_p95_s, summary.refusal_p95_s) == (
        None,
        None,
        approx(0.02),
    )


@pytest.mark.parametrize("error", [UnavailableError("gone"), OverloadedError("gone")])
def test_a_reply_that_breaks_off_is_failed_and_not_continuous(error):
    summary = summarise(load(Script(sound(1), error)))
    assert (summary.failed, summary.refused, summary.continuity) == (summary.requests, 0, 0)
    assert summary.errors == {"gone": summary.requests}


def test_a_server_that_hangs_is_cut_off_and_charged_for_the_wait():
    mute, stalled = Script(1e6), Script(sound(1), 1e6)
    summary = summarise(load(mute, drain_s=2))
    assert (summary.unfinished, summary.continuity, summary.first_audio_max_s) == approx((1, 0, 12))
    assert summarise(load(stalled, drain_s=2)).underrun_max_s == approx(11)
    assert mute.open == stalled.open == 0


def test_empty_replies_are_not_continuous_and_do_not_spin():
    summary = summarise(load(Script()))
    assert summary.continuity == 0
    assert summary.requests <= 201


def test_listeners_join_evenly_over_the_ramp():
    run = load(Script(sound(60)), Listeners(4), ramp_s=2)
    assert [reply.asked_at for reply in run.replies] == approx([0, 0.5, 1, 1.5])


def test_arrivals_are_poisson_and_do_not_wait_for_replies():
    times = [reply.asked_at for reply in load(Script(1e6), Arrivals(100)).replies]
    gaps = [later - earlier for earlier, later in pairwise(times)]
    assert len(times) == approx(1000, rel=0.1)
    assert percentile(gaps, 50) == approx(0.00693, rel=0.15)  # ln 2 over the rate


class Limited:
    """Carries `room` listeners. Beyond that it refuses, stutters or queues."""

    def __init__(self, room, fault):
        self.room, self.fault, self.open = room, fault, 0

    async def speak(self, text):
        over = self.open >= self.room
        if over and self.fault == "refuse":
            raise OverloadedError("full")
        self.open += 1
        await asyncio.sleep(2 if over and self.fault == "queue" else 0)
        yield sound(1)
        await asyncio.sleep(2 if over and self.fault == "stutter" else 1)
        yield sound(0.01)
        self.open -= 1


@pytest.mark.parametrize("fault", ["refuse", "stutter", "queue"])
@pytest.mark.parametrize(("room", "capacity"), [(0, 0), (3, 3), (11, 11), (99, 20)])
def test_a_sweep_finds_the_capacity(fault, room, capacity):
    async def trial(count):
        return summarise(await run_load(Limited(room, fault), Workload(Listeners(count), 3, ramp_s=0)))

    assert in_virtual_time(find_capacity(trial, limit=20)).listeners == capacity


def test_the_plot_draws_each_stream_and_marks_those_with_a_gap():
    run = load(Script(sound(1), 0.5, sound(5)))
    run.replies += load(Script(sound(1), 2, sound(9))).replies
    lines = ElementTree.fromstring(buffer_plot(run)).findall("{*}polyline")
    assert [line.get("stroke") for line in lines] == ["#2166ac", "#2166ac", "#d7191c"]
    assert ElementTree.fromstring(buffer_plot(load(Script(OverloadedError("full"))))).tag.endswith("svg")


def test_percentiles_are_measured_values():
    assert [percentile(range(1, 21), rank) for rank in (0, 50, 95, 100)] == [1, 10, 19, 20]


def test_the_sentences_have_15_to_25_words():
    assert all(15 <= len(sentence.split()) <= 25 for sentence in SENTENCES)


class Agent:
    """Speaks each turn for 5 s, in pieces of 0.5 s that come every `piece_s`."""

    def __init__(self, piece_s=0.1, refuses_turn=None):
        self.piece_s, self.refuses_turn, self.interrupts, self.calls = piece_s, refuses_turn, 0, 0

    async def speak(self, text):
        raise AssertionError("a conversation keeps its stream")

    @contextlib.asynccontextmanager
    async def converse(self):
        self.calls += 1
        yield AgentCall(self)


class AgentCall:
    def __init__(self, agent):
        self.agent, self.turn = agent, -1

    async def speak(self, text):
        self.turn, self.interrupted = self.turn + 1, False
        if self.turn == self.agent.refuses_turn:
            raise OverloadedError("full")
        for _ in range(10):
            await asyncio.sleep(self.agent.piece_s)
            if self.interrupted:
                return
            yield sound(0.5)

    def interrupt(self):
        self.agent.interrupts += 1
        self.interrupted = True


def converse(agent, duration_s=300, **demand):
    return in_virtual_time(run_load(agent, Workload(Conversations(10, **demand), duration_s)))


def test_conversations_speak_their_share_of_the_time_on_open_streams():
    summary = summarise(converse(agent := Agent(), interrupted_share=0))
    assert summary.audio_per_s == approx(10 / 3, rel=0.15)
    assert (summary.continuity, agent.interrupts) == (1, 0)
    assert summary.requests > 5 * agent.calls


@pytest.mark.parametrize("piece_s", [0.01, 0.45])
def test_callers_barge_in_whether_or_not_the_audio_has_all_arrived(piece_s):
    summary = summarise(converse(agent := Agent(piece_s), interrupted_share=0.5))
    assert agent.interrupts / summary.requests == approx(0.5, abs=0.1)
    assert summary.continuity == 1


@pytest.mark.parametrize("talk_share", [0.2, 1 / 3, 1])
def test_steady_conversations_begin_without_a_peak(talk_share):
    """A sweep would otherwise find how many can greet at once, which is a third of what a server holds."""
    demand = Conversations(300, talk_share, interrupted_share=0, steady=True)
    run = in_virtual_time(run_load(Agent(), Workload(demand, 40, texts=["a" * 91])))
    for start in (0, 10, 20, 30):
        turns = sum(start <= reply.asked_at - run.started_at < start + 10 for reply in run.replies)
        assert turns * 5 / 10 == approx(300 * talk_share, rel=0.2)


def test_a_burst_starts_later_turns_together():
    later = [reply for reply in converse(Agent(), burst_s=20).replies if reply.turn]
    assert len(later) > 50
    assert all(round(reply.asked_at, 3) % 20 == 0 for reply in later)


def test_a_refused_later_turn_is_told_from_a_refused_call():
    first, later = (summarise(converse(Agent(refuses_turn=turn), 30)) for turn in (0, 1))
    assert (first.refused, first.later_turns_refused) == (first.requests, 0)
    assert later.later_turns_refused == later.refused > 0
