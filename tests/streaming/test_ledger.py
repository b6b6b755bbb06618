"""The ledger alone, with no event loop, gateway or stage."""

import itertools
import sys

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from legato.streaming.account import Report
from legato.streaming.costs import Costs
from legato.streaming.estimates import TalkingShare
from legato.streaming.forecast import Capacity, Demand
from legato.streaming.ledger import STAGES, Grant, Kind, Ledger, Refuse, Request, Wait

FOUR_TIMES_REAL_TIME = Costs(0.0, 0.24, max_rows=3)
ENDLESS = Demand(5.0, runs_on=True)


def report(stage, costs=FOUR_TIMES_REAL_TIME, lag_s=0.0, **fields):
    return Report(stage, {"": Capacity(costs, lag_s=lag_s)}, **fields)


def new_ledger(**fields):
    ledger = Ledger()
    for stage in STAGES:
        ledger.report(stage, report(stage, **fields), 0.0)
    return ledger


def ask(ledger, turn, kind=Kind.FIRST, demand=ENDLESS, now=0.0, **fields):
    return ledger.ask(turn, Request(turn, kind, demand, **fields), now)


def granted(ledger, turns, *arguments, **fields):
    return sum(isinstance(ask(ledger, turn, *arguments, **fields), Grant) for turn in turns)


def test_a_full_ledger_refuses_a_first_turn_and_queues_a_later_one_ahead_of_it():
    ledger = new_ledger()
    assert granted(ledger, range(9)) == 4
    assert isinstance(ask(ledger, "later", Kind.LATER), Wait)
    ledger.release(0)
    assert ask(ledger, "new").reason == "talker"
    assert list(ledger.next_in_line()) == ["later"]
    assert ask(ledger, "later", Kind.LATER) == Grant("talker", "code2wav")


def test_a_burst_is_shared_between_replicas_by_their_speed():
    ledger = new_ledger(costs=Costs(0.0, 0.01))
    ledger.report("slow", report("talker", Costs(0.0, 0.02)), 0.0)
    assert [ask(ledger, turn).talker for turn in range(9)].count("slow") == 3


def test_a_generous_budget_is_spent_in_the_queue():
    ledger = new_ledger()
    granted(ledger, range(4))
    assert isinstance(ask(ledger, "patient", budget_s=3, waited_s=1.9), Wait)
    assert isinstance(ask(ledger, "patient", budget_s=3, waited_s=2.0), Refuse)
    assert not ledger.waiting(Kind.FIRST)


def test_a_first_turn_that_waits_keeps_no_smaller_one_out():
    ledger = new_ledger()
    granted(ledger, "a")
    assert isinstance(ask(ledger, "fast", demand=Demand(500.0, playback_rate=4), budget_s=3600), Wait)
    assert ledger.check(Request("b", Kind.FIRST, ENDLESS), 0.0) is None
    assert granted(ledger, "b") == 1


@pytest.mark.parametrize("kind", [Kind.FIRST, Kind.LATER])
def test_hardware_slower_than_real_time_takes_a_turn_when_no_other_has_work(kind):
    ledger = new_ledger(costs=Costs(0.0, 2.0))
    assert granted(ledger, "ab", kind) == 1
    ledger.release("b")
    ledger.update("a", Demand(share_after=0.01))  # its client has stopped reading
    for stage in STAGES:
        ledger.report(stage, report(stage, Costs(0.0, 2.0)), 0.0)
    assert granted(ledger, "c", kind) == 1


def test_a_check_refuses_what_an_ask_would_and_takes_nothing():
    ledger, request = new_ledger(), Request("new", Kind.FIRST, ENDLESS)
    assert granted(ledger, range(9)) == 4
    assert ledger.check(request, 0.0).reason == "talker"
    ledger.release(0)
    assert [ledger.check(request, 0.0) for _ in range(9)] == [None] * 9
    assert granted(ledger, "abc") == 1


def test_a_host_that_lags_takes_no_new_session_however_idle_its_device():
    ledger = new_ledger(costs=Costs(0.0, 1e-4, max_rows=9), lag_s=0.1)
    assert granted(ledger, range(3)) == granted(ledger, "abc", Kind.OFFLINE, Demand(60.0)) == 1
    assert ask(ledger, "new").reason == "host"
    assert isinstance(ask(ledger, "later", Kind.LATER), Grant)


def test_silent_sessions_keep_room_until_their_share_has_faded():
    ledger = new_ledger()
    for session in range(20):
        ledger.reserve(session, TalkingShare(0.0), "", 0.0)
    assert isinstance(ask(ledger, "new"), Refuse)
    ledger.report("talker", report("talker"), 90.0)
    assert isinstance(ask(ledger, "new", now=90.0), Grant)


def test_another_gateways_turns_count_from_when_they_open():
    ledger = new_ledger(others=[ENDLESS] * 2)
    ledger.report_turn("code2wav", ENDLESS)
    assert granted(ledger, range(9)) == 1


def test_offline_requests_get_half_of_the_memory_and_one_short_one_more():
    ledger = new_ledger(slot_memory=0.2)
    assert granted(ledger, range(9), Kind.OFFLINE, Demand(60.0)) == 2
    assert granted(ledger, "abc", Kind.OFFLINE, Demand(5.0)) == 1


def test_a_listener_without_memory_preempts_the_newest_offline_request():
    ledger = new_ledger()
    granted(ledger, "ab", Kind.OFFLINE, Demand(60.0))
    ask(ledger, "listener")
    ledger.release_for_memory("listener", "code2wav", 0.0)
    assert ask(ledger, "listener").preempted == ("b",)
    assert isinstance(ask(ledger, "b", Kind.OFFLINE, Demand(60.0), resumes=True), Wait)


def test_a_replica_that_was_out_of_memory_is_not_asked_again_until_some_may_be_free():
    ledger = new_ledger()
    granted(ledger, "ab")
    ledger.release_for_memory("b", "code2wav", 0.0)
    assert ask(ledger, "c", budget_s=60)[:2] == ("memory", "code2wav")
    assert isinstance(ask(ledger, "c", now=0.3), Grant)


def test_a_turn_that_one_replica_had_no_memory_for_tries_the_other():
    ledger = new_ledger(costs=Costs(0.0, 0.01))
    ledger.report("slow", report("talker", Costs(0.0, 0.1)), 0.0)
    assert [ask(ledger, turn).talker for turn in "ab"] == ["talker"] * 2
    ledger.release_for_memory("b", "talker", 0.0)
    assert ask(ledger, "b", resumes=True).talker == "slow"


def test_a_voice_that_no_replica_has_holds_up_no_other():
    ledger = new_ledger()
    assert ask(ledger, "loading", Kind.LATER, model_id="anna").unserved
    assert isinstance(ask(ledger, "new"), Grant)


def test_the_work_for_one_turn_does_not_grow_with_the_number_of_turns():
    def calls_beside(turns):
        ledger, calls = new_ledger(costs=Costs(0.0, 1e-6)), itertools.count()
        assert granted(ledger, range(turns)) == turns
        for session in range(turns):
            ledger.reserve(-1 - session, TalkingShare(0.0), "", 0.0)
        sys.settrace(trace := lambda *_: (next(calls), trace)[1])  # counts every line that runs
        try:
            ask(ledger, "one")
            ledger.update("one", Demand(1.0))
            ledger.others_work_s("one", 0.5)
            ledger.release("one")
        finally:
            sys.settrace(None)
        return next(calls)

    assert 100 < calls_beside(500) < 1.1 * calls_beside(5)


REPLICAS = [(stage, number) for stage in STAGES for number in range(2)]
DEMANDS = st.tuples(st.floats(0.1, 90), st.floats(0, 1)).map(lambda pair: Demand(*pair))


class Gateway(RuleBasedStateMachine):
    """Does whatever a gateway might, in any order, and keeps its own account of the answers."""

    @initialize()
    def begin(self):
        self.ledger, self.now, self.numbers = Ledger(), 0.0, itertools.count()
        self.requests, self.grants, self.waiting = {}, {}, []
        self.ready = set()
        self.report_all()

    def report_all(self):
        for replica in REPLICAS:
            self.report(replica, ready=True, lag_s=0.0, slot_memory=0.1)

    def ask(self, turn):
        request = self.requests[turn]
        answer = self.ledger.ask(turn, request, self.now)
        if isinstance(answer, Wait):
            if answer.unserved:
                self.waiting = [other for other in self.waiting if other != turn]
            elif turn not in self.waiting:
                self.waiting.insert(0 if request.resumes else len(self.waiting), turn)
            return
        ahead = self.waiting[: self.waiting.index(turn)] if turn in self.waiting else self.waiting
        ahead = [] if request.resumes and turn not in self.waiting else ahead
        self.waiting = [other for other in self.waiting if other != turn]
        if isinstance(answer, Refuse):
            assert self.requests.pop(turn).kind is Kind.FIRST
            return
        assert {answer.talker, answer.code2wav} <= self.ready
        assert (answer.talker[0], answer.code2wav[0]) == STAGES
        if request.kind is Kind.LATER:
            assert not any(self.requests[other].kind is request.kind for other in ahead), (
                "it jumped the queue"
            )
        if request.kind is Kind.FIRST:
            assert not any(self.requests[other].kind is Kind.LATER for other in self.waiting)
        for victim in answer.preempted:
            assert self.requests[victim].kind is Kind.OFFLINE is not request.kind
            del self.grants[victim]
        self.grants[turn] = answer

    def pick(self, data, turns):
        return data.draw(st.sampled_from(sorted(turns)))

    @rule(
        replica=st.sampled_from(REPLICAS),
        ready=st.booleans(),
        lag_s=st.sampled_from([0, 0, 0.1]),
        slot_memory=st.floats(0, 1),
    )
    def report(self, replica, ready, lag_s, slot_memory):
        news = report(replica[0], lag_s=lag_s, slot_memory=slot_memory)
        self.ledger.report(replica, news if ready else news._replace(capacities={}), self.now)
        (self.ready.add if ready else self.ready.discard)(replica)

    @rule(
        kind=st.sampled_from(Kind),
        demand=DEMANDS,
        budget_s=st.sampled_from([0.75, 5]),
        count=st.integers(1, 6),
    )
    def arrive(self, kind, demand, budget_s, count):
        for turn in itertools.islice(self.numbers, count):
            self.requests[turn] = Request(turn % 5, kind, demand, budget_s=budget_s)
            self.ask(turn)

    @rule(seconds=st.floats(0, 3))
    def pass_time(self, seconds):
        self.now += seconds
        for turn in self.requests.keys() - self.grants.keys():
            self.ask(turn)

    @precondition(lambda self: self.requests)
    @rule(data=st.data())
    def end(self, data):
        self.finish(self.pick(data, self.requests))

    def finish(self, turn):
        self.ledger.release(turn)
        self.ledger.reserve(self.requests.pop(turn).session, TalkingShare(self.now), "", self.now)
        self.grants.pop(turn, None)
        self.waiting = [other for other in self.waiting if other != turn]

    @precondition(lambda self: self.grants)
    @rule(data=st.data(), demand=DEMANDS)
    def update(self, data, demand):
        self.ledger.update(self.pick(data, self.grants), demand._replace(dry_at=self.now + 1))

    @precondition(lambda self: self.grants)
    @rule(data=st.data())
    def ask_twice(self, data):
        with pytest.raises(ValueError, match="already"):
            self.ask(self.pick(data, self.grants))

    @precondition(lambda self: self.grants)
    @rule(data=st.data(), stage=st.sampled_from(STAGES))
    def lack_memory(self, data, stage):
        del self.grants[turn := self.pick(data, self.grants)]
        self.ledger.release_for_memory(turn, stage, self.now)
        self.requests[turn] = self.requests[turn]._replace(resumes=True)
        self.ask(turn)

    @precondition(lambda self: self.grants)
    @rule(data=st.data(), stage=st.sampled_from(STAGES))
    def move(self, data, stage):
        if replica := self.ledger.move(turn := self.pick(data, self.grants), stage):
            assert replica in self.ready
            self.grants[turn] = self.grants[turn]._replace(**{stage: replica})

    @invariant()
    def each_grant_is_booked_once_and_nothing_else_is(self):
        assert self.ledger.running == len(self.grants)
        assert sum(map(self.ledger.waiting, Kind)) == len(self.waiting)
        for replica, account in self.ledger._accounts.items():
            booked = sorted([*account.listeners.demands, *account.offline])
            assert booked == sorted(turn for turn, grant in self.grants.items() if replica in grant[:2])
            assert account.working <= {*booked}

    def teardown(self):
        """As turns end, every waiter is served, though only those next in line ask. Then nothing is left."""
        if not hasattr(self, "ledger"):
            return
        self.report_all()
        self.pass_time(1.0)
        for _ in range(2 * len(self.requests)):
            if self.grants:
                self.finish(min(self.grants))
            for session in range(5):
                self.ledger.unreserve(session)
            self.now += 1
            for turn in dict.fromkeys(self.ledger.next_in_line()):
                self.ask(turn)
        assert not self.requests
        for account in self.ledger._accounts.values():
            assert account.listeners.forecast.work_s(account.capacity, 60) == pytest.approx(0, abs=1e-9)


TestAnyOrderOfEvents = Gateway.TestCase
TestAnyOrderOfEvents.settings = settings(
    derandomize=True, deadline=None, max_examples=40, stateful_step_count=30
)
