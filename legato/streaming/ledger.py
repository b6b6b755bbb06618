"""The ledger: which turn runs on which replicas, which waits, and which is refused.

It does no I/O and reads no clock. Turns, sessions and replicas are only keys to it. Asking, updating and
releasing take the same time however many turns there are, because each replica's demands are kept summed.
"""

import enum
import math
from collections import OrderedDict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

from legato.streaming.account import Account, Report, Tally
from legato.streaming.admission import LONGEST_START_S, RetryHints, delay_for_first_turn, delay_for_later_turn
from legato.streaming.estimates import TalkingShare, Throughput
from legato.streaming.forecast import Demand

STAGES = ("talker", "code2wav")
SHORT_FILE_S = 30.0
"""An offline request for up to this much audio is short. A longer one gives way after each such length."""

_RETRY_S = 1.0
_ASK_AGAIN_S = 0.05
_SILENT_RECOUNT_S = 1.0


class Kind(enum.Enum):
    """What kind of turn asks for admission, which decides whether it may be refused."""

    FIRST = enum.auto()
    """A session's first turn. It is refused if it does not fit."""
    LATER = enum.auto()
    """A later turn, which waits ahead of all first turns and is never refused."""
    OFFLINE = enum.auto()
    """A whole file. It uses what listeners leave of the time, and a bounded share of the memory."""


class Request(NamedTuple):
    """What a turn asks for."""

    session: Hashable
    kind: Kind
    demand: Demand
    model_id: str = ""
    """That of a further voice, or empty for the configured model."""
    budget_s: float = LONGEST_START_S
    """How long load may delay its first audio."""
    waited_s: float = 0.0
    resumes: bool = False
    """It had a grant, and lost it for lack of memory. It goes to the front of its queue."""


class Grant(NamedTuple):
    """The answer that a turn may start, on these replicas."""

    talker: Hashable
    code2wav: Hashable
    preempted: tuple[Hashable, ...] = ()
    """Offline turns that have lost their grants, to free memory for this one."""


class Wait(NamedTuple):
    """The answer that a turn must ask again later."""

    retry_s: float
    """Ask again after this long, or when the turn is `next_in_line`."""
    unserved: bool = False
    """No replica of one stage has its model ready."""


class Refuse(NamedTuple):
    """The answer that a turn does not fit, with what is short."""

    reason: str
    """What is short: `talker`, `code2wav`, `memory` or `host`."""
    stage: str
    retry_after_s: float


@dataclass
class _Running:
    request: Request
    accounts: dict[str, Account]


class Ledger:
    """The time and memory of one model's replicas, as one gateway shares them out."""

    def __init__(self, *, checks_time: bool = True) -> None:
        self._checks_time = checks_time
        self._accounts: dict[Hashable, Account] = {}
        self._weights: dict[str, float] = {}
        self._running: dict[Hashable, _Running] = {}
        self._queues: dict[Kind, OrderedDict[Hashable, None]] = {kind: OrderedDict() for kind in Kind}
        self._short_queue: OrderedDict[Hashable, None] = OrderedDict()  # the short ones among the offline
        self._short_running: set[Hashable] = set()
        self._shortage = Refuse("talker", "talker", _RETRY_S)  # what the latest listener to be tested lacked
        self._silent = Tally()
        self._shares: dict[Hashable, tuple[TalkingShare, str]] = {}
        self._hints, self._refusals = RetryHints(), Throughput(memory_s=1.0)

    # Replicas.

    def report(self, replica: Hashable, report: Report, now: float) -> None:
        """Take a replica's heartbeat. Only this takes time in proportion to the number of turns."""
        if (account := self._accounts.get(replica)) is None:
            account = self._accounts[replica] = Account(replica, report, now)
        else:
            account.take_report(report, now)
        self._weights = {}
        for other in self._accounts.values():
            for model_id, capacity in list(other.report.capacities.items())[1:]:
                weight = capacity.costs.times(other.capacity.costs)
                self._weights[model_id] = max(weight, self._weights.get(model_id, 0.0))
        if now >= self._silent.counted_at + _SILENT_RECOUNT_S:
            self._silent.demands = {session: self._silent_demand(session, now) for session in self._shares}
            self._silent.recount(now)

    def report_turn(self, replica: Hashable, demand: Demand) -> None:
        """Count another gateway's new turn until the replica's next heartbeat, which will include it."""
        self._accounts[replica].listeners.add_other(demand)

    def forget(self, replica: Hashable) -> None:
        self._accounts.pop(replica, None)

    def replicas(self, stage: str, model_id: str = "") -> list[Hashable]:
        """Those that have the model ready, in the order in which a turn would try them."""
        return [account.replica for account in self._candidates(stage, model_id)]

    # Turns.

    def ask(self, turn: Hashable, request: Request, now: float) -> Grant | Wait | Refuse:
        """A turn that is told to wait has joined a queue, and stays in it until it is granted or released."""
        if turn in self._running:
            raise ValueError("the turn has a grant already")
        if not self._is_served(request.model_id):
            self._dequeue(turn)  # so that a voice which is loading holds up no other
            return Wait(2 * _ASK_AGAIN_S, unserved=True)
        request = request._replace(demand=self._weigh(request.demand, request.model_id))
        self._enqueue(turn, request)
        if request.kind is Kind.OFFLINE:
            return self._ask_offline(turn, request, now)
        is_first_in_line = turn == next(iter(self._queues[Kind.LATER] or self._queues[Kind.FIRST]))
        # A first turn that does not fit must not keep smaller ones out for as long as it chooses to wait.
        if is_first_in_line or not self._queues[Kind.LATER]:
            if not isinstance(fits := self._fit(request, now), Refuse):
                return self._grant(turn, request, fits, now)
            self._shortage = fits
        if (patience_s := self._patience_s(request)) > 0:
            return Wait(min(patience_s, _ASK_AGAIN_S if is_first_in_line else _RETRY_S))
        self._dequeue(turn)
        return self.refuse(self._shortage, now)

    def check(self, request: Request, now: float) -> Refuse | None:
        """Refuse a first turn that `ask` would refuse at once. Nothing is granted or queued.

        It looks only in times of overload, so that a turn which fits is not usually tested twice.
        """
        if self._refusals.at(now) < 1 / 2:
            return None
        if request.budget_s > LONGEST_START_S or not self._is_served(request.model_id):
            return None
        if self._queues[Kind.LATER]:
            return self.refuse(self._shortage, now)
        fits = self._fit(request._replace(demand=self._weigh(request.demand, request.model_id)), now)
        return self.refuse(fits, now) if isinstance(fits, Refuse) else None

    def refuse(self, shortage: Refuse, now: float) -> Refuse:
        """The refusal with its retry hint spaced out from the others'."""
        self._refusals.add(1, now)
        return shortage._replace(retry_after_s=self._hints.spaced(shortage.retry_after_s, now))

    def update(self, turn: Hashable, demand: Demand) -> None:
        """Say what a running turn still needs. Forecasts show it from each replica's next report."""
        if (running := self._running[turn]).request.kind is Kind.OFFLINE:
            return
        demand = self._weigh(demand, running.request.model_id)
        for account in running.accounts.values():
            account.listeners.demands[turn] = demand
            (account.working.add if demand.audio_s else account.working.discard)(turn)

    def release(self, turn: Hashable) -> None:
        """Give up a turn's grant, or its place in a queue, if it has either."""
        self._dequeue(turn)
        self._short_running.discard(turn)
        if running := self._running.pop(turn, None):
            for account in running.accounts.values():
                account.remove(turn)

    def release_for_memory(self, turn: Hashable, stage: str, now: float) -> None:
        """The turn's replica of that stage had no memory for it. The turn may ask again."""
        account = self._running[turn].accounts[stage]
        self.release(turn)
        account.note_full(now)

    def move(self, turn: Hashable, stage: str) -> Hashable | None:
        """Find a running turn a replica in place of one that it has lost, however busy that is."""
        running = self._running[turn]
        old, candidates = running.accounts[stage], self._candidates(stage, running.request.model_id)
        if not candidates:
            return None
        # Any other replica comes before the one that was lost.
        new = running.accounts[stage] = min(candidates, key=lambda account: account is old)
        demand = old.listeners.demands.get(turn)
        old.remove(turn)
        new.add(turn, demand)
        return new.replica

    def next_in_line(self) -> Iterator[Hashable]:
        """The waiting turns that should ask again, now that a grant or a release has changed something."""
        listeners = self._queues[Kind.LATER] or self._queues[Kind.FIRST]
        for queue in (listeners, self._queues[Kind.OFFLINE], self._short_queue):
            if queue:
                yield next(iter(queue))

    def waiting(self, kind: Kind) -> int:
        return len(self._queues[kind])

    @property
    def running(self) -> int:
        return len(self._running)

    def is_alone(self, turn: Hashable) -> bool:
        """Whether no other turn has work for code2wav on this turn's device."""
        device = self._running[turn].accounts["code2wav"].report.device
        return not any(
            account.listeners.has_others
            or len(account.working) + len(account.offline)
            > (turn in account.working or turn in account.offline)
            for account in self._accounts.values()
            if (account.report.stage, account.report.device) == ("code2wav", device)
        )

    def others_work_s(self, turn: Hashable, horizon_s: float) -> float:
        """The work that other turns have due on this turn's code2wav within that time."""
        account = self._running[turn].accounts["code2wav"]
        if turn in account.offline or self.is_alone(turn):
            return 0.0
        return account.listeners.without(turn).work_s(account.capacity, horizon_s)

    # Sessions.

    def reserve(self, session: Hashable, share: TalkingShare, model_id: str, now: float) -> None:
        """Keep room for a session between its turns, by how much it has talked, until its next grant."""
        self.unreserve(session)
        self._shares[session] = share, model_id
        self._silent.add(session, self._silent_demand(session, now))

    def unreserve(self, session: Hashable) -> None:
        if self._shares.pop(session, None):
            self._silent.remove(session)

    # How a turn is placed.

    def _fit(self, request: Request, now: float) -> list[Account] | Refuse:
        fits = [self._fit_stage(stage, request, now) for stage in STAGES]
        if refusals := [fit for fit in fits if isinstance(fit, Refuse)]:
            # On a shared device both stages refuse together. The one that uses more of it is the cause.
            return max(refusals, key=lambda refusal: self._cost(refusal.stage, request.model_id))
        return [fit for fit in fits if isinstance(fit, Account)]

    def _fit_stage(self, stage: str, request: Request, now: float) -> Account | Refuse:
        accounts, refusals = self._candidates(stage, request.model_id), []
        # Offline turns are preempted only if no replica has memory without that.
        for account in sorted(accounts, key=lambda account: not account.has_memory(now)):
            if (refusal := self._shortage_at(account, request, len(accounts), now)) is None:
                return account
            refusals.append(refusal)
        return min(refusals, key=lambda refusal: (refusal.reason == "memory", refusal.retry_after_s))

    def _shortage_at(self, account: Account, request: Request, replicas: int, now: float) -> Refuse | None:
        stage, listeners, is_first = account.report.stage, account.listeners, request.kind is Kind.FIRST
        if not account.has_memory(now) and not account.offline:
            return Refuse("memory", stage, _RETRY_S)
        if not self._checks_time or not (listeners or (is_first and self._silent)):
            return None  # however slow an idle device is: the start delay sees to that
        silent = self._silent.forecast / replicas
        promised = listeners.forecast + silent if is_first else listeners.forecast
        if not (account.working or listeners.has_others) and promised.lasting_load(account.capacity) < 1 / 2:
            return None  # the same holds beside sessions that are silent, or have stopped reading
        if is_first and listeners and account.lags:
            return Refuse("host", stage, _RETRY_S)
        demand, running = request.demand, listeners.forecast + listeners.forecast_of(request.demand)
        if is_first:
            capacity = account.capacity_beside_crowd(self._refusals.at(now))
            delay_s = delay_for_first_turn(demand, running, silent, capacity, request.budget_s)
        else:
            delay_s = delay_for_later_turn(demand, running, account.capacity, request.budget_s)
        return Refuse(stage, stage, delay_s) if delay_s else None

    def _ask_offline(self, turn: Hashable, request: Request, now: float) -> Grant | Wait:
        """One short request may run beyond the bounds, so that long ones cannot hold it up."""
        is_first = turn == next(iter(self._queues[Kind.OFFLINE]))
        is_exempt = turn == next(iter(self._short_queue), None) and not self._short_running
        if not (is_first or is_exempt):
            return Wait(_RETRY_S)
        accounts = []
        for stage in STAGES:
            roomy = (
                account for account in self._candidates(stage, request.model_id) if account.has_memory(now)
            )
            accounts += [a for a in roomy if is_exempt or not a.offline or a.can_spare_offline()][:1]
        if len(accounts) < len(STAGES):
            return Wait(_ASK_AGAIN_S)
        if turn in self._short_queue:
            self._short_running.add(turn)
        return self._grant(turn, request, accounts, now)

    def _grant(self, turn: Hashable, request: Request, accounts: list[Account], now: float) -> Grant:
        preempted = []
        for account in accounts:
            if account.offline and not account.has_memory(now):
                preempted.append(next(reversed(account.offline)))  # the newest has least to do again
                self.release(preempted[-1])
        self._dequeue(turn)
        self.unreserve(request.session)
        self._running[turn] = _Running(request, dict(zip(STAGES, accounts, strict=True)))
        for account in accounts:
            account.add(turn, None if request.kind is Kind.OFFLINE else request.demand)
        return Grant(accounts[0].replica, accounts[1].replica, tuple(preempted))

    def _is_served(self, model_id: str) -> bool:
        return all(self._candidates(stage, model_id) for stage in STAGES)

    def _candidates(self, stage: str, model_id: str) -> list[Account]:
        """The replicas that have the model ready, those with most room first."""
        ready = (
            a for a in self._accounts.values() if a.report.stage == stage and model_id in a.report.capacities
        )
        return sorted(ready, key=lambda a: (a.report.slow, a.crowding))

    def _cost(self, stage: str, model_id: str) -> float:
        best = self._candidates(stage, model_id)[0]
        return best.report.capacities[model_id].costs.per_audio_second(len(best))

    def _patience_s(self, request: Request) -> float:
        """A budget beyond what a stage may take is spent waiting here, but not for memory."""
        if request.kind is Kind.LATER:
            return math.inf
        if self._shortage.reason == "memory":
            return 0.0
        return request.budget_s - LONGEST_START_S - request.waited_s

    def _enqueue(self, turn: Hashable, request: Request) -> None:
        queues = [self._queues[request.kind]]
        if request.kind is Kind.OFFLINE and request.demand.audio_s <= SHORT_FILE_S:
            queues.append(self._short_queue)
        if turn not in queues[0]:
            for queue in queues:
                queue[turn] = None
                queue.move_to_end(turn, last=not request.resumes)

    def _dequeue(self, turn: Hashable) -> None:
        for queue in (*self._queues.values(), self._short_queue):
            queue.pop(turn, None)

    def _weigh(self, demand: Demand, model_id: str) -> Demand:
        return demand._replace(weight=self._weights[model_id]) if model_id in self._weights else demand

    def _silent_demand(self, session: Hashable, now: float) -> Demand:
        share, model_id = self._shares[session]
        return Demand(share_after=share.at(now), weight=self._weights.get(model_id, 1.0))
