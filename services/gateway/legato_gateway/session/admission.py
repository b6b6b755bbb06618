"""Where turns wait for replicas. Whether one fits is for the policy to say."""

import asyncio
import bisect
import math
import time
from dataclasses import dataclass, field
from typing import NamedTuple, Protocol

from legato.deploy.plan import Plan
from legato.errors import OverloadedError, UnavailableError
from legato.streaming.admission import LONGEST_START_S, RetryHints
from legato.streaming.estimates import TalkingShare
from legato.streaming.forecast import Demand
from legato.streaming.policy import POLICIES
from legato_gateway import metrics
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.fleet.pool import Pool
from legato_gateway.fleet.replica import Replica
from legato_gateway.request import RefusedError
from legato_gateway.session.state import StreamState
from legato_gateway.session.talk import Talk

RETRY_AFTER_S = 1.0
SHORT_FILE_S = 30.0
"""A file of up to this much audio is short. A longer one gives way to the next after this much."""

_CHECK_EVERY_S = 0.05
_ASK_FOR_MEMORY_EVERY_S = 0.25


class Applicant(Protocol):
    def need(self, now: float) -> Demand: ...

    def start(self, talker: Replica, decoder: Replica) -> None: ...

    def fail(self, error: Exception) -> None: ...


@dataclass(eq=False)
class Ticket:
    turn: Applicant
    stream: StreamState
    first: bool
    """The stream's first turn, which alone may be refused."""
    short: bool
    issued_at: float = field(default_factory=lambda: time.monotonic())
    full: dict[Replica, float] = field(default_factory=dict)
    """Replicas that had no memory for it, and until when they are passed over."""
    started: bool = False


class _Misfit(NamedTuple):
    delay_s: float
    reason: str
    message: str


class Admission:
    def __init__(self, plan: Plan, fleet: Fleet) -> None:
        self.policy = POLICIES[plan.code2wav.settings.scheduling]
        self.fleet = fleet
        self.clients: set[Talk] = set()
        """Open streams, and admitted conversations that are between requests."""
        self.plan = plan
        self._listeners: list[Ticket] = []  # later turns before first ones, and then the oldest first
        self._files: list[Ticket] = []
        self._running: set[Ticket] = set()
        self._hints = RetryHints()
        self._timer: asyncio.TimerHandle | None = None
        self._ready_at = time.monotonic()
        metrics.QUEUED_FILES.set_function(lambda: len(self._files))
        metrics.WAITING_TURNS.set_function(lambda: sum(not ticket.first for ticket in self._listeners))
        metrics.RUNNING_TURNS.set_function(lambda: len(self._running))

    @property
    def files_wait(self) -> bool:
        return bool(self._files)

    def enter(self, ticket: Ticket) -> None:
        """The turn is started or failed, now or later."""
        if not (self._listeners or self._files):
            self._ready_at = time.monotonic()
        self._running.discard(ticket)
        if ticket.stream.options.whole_file:
            self._files.append(ticket)
        else:
            bisect.insort(self._listeners, ticket, key=lambda other: (other.first, other.issued_at))
        self._check()
        limit = self.plan.limits.max_queued_files
        if len(self._files) > limit and ticket in self._files and ticket.first and not ticket.started:
            message = f"the server has its limit of {limit} whole-file requests waiting"
            ticket.turn.fail(RefusedError(message, reason="file_queue", retry_after_s=RETRY_AFTER_S))

    def turned_away(self, ticket: Ticket, replica: Replica, refusal: OverloadedError) -> None:
        """A replica had no memory for the turn, which has let go of both."""
        refusable = ticket.first and not ticket.stream.options.whole_file
        ticket.full[replica] = math.inf if refusable else time.monotonic() + _ASK_FOR_MEMORY_EVERY_S
        if refusable and all(
            other in ticket.full for other in self._pool_of(replica).candidates(ticket.stream.model.id)
        ):
            ticket.stream.talk.share = None
            hint_s = self._hints.spaced(refusal.retry_after_s or RETRY_AFTER_S, time.monotonic())
            ticket.turn.fail(RefusedError(refusal.message, "memory", hint_s))
        else:
            self.enter(ticket)

    def leave(self, ticket: Ticket) -> None:
        self._running.discard(ticket)
        for queue in (self._listeners, self._files):
            if ticket in queue:
                queue.remove(ticket)
        if self._listeners or self._files:
            self._check_in(0.0)

    def _check(self) -> None:
        now = time.monotonic()
        if reason := self.fleet.unready_reason:
            self._wait_for_replicas(reason, now)
        else:
            self._ready_at = now
            self._admit_listeners(now)
            self._admit_files(now)
        if self._listeners or self._files:
            self._check_in(_CHECK_EVERY_S)

    def _check_in(self, delay_s: float) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = asyncio.get_running_loop().call_later(delay_s, self._check)

    def _wait_for_replicas(self, reason: str, now: float) -> None:
        timeout_s = self.plan.limits.failover_timeout_s
        for ticket in (*self._listeners, *self._files):
            if now > self._ready_at + timeout_s:
                ticket.turn.fail(UnavailableError(f"{reason}; no replica took over within {timeout_s:g} s"))

    def _admit_listeners(self, now: float) -> None:
        while self._listeners:
            head = self._listeners[0]
            if (misfit := self._place(head, self._listeners, now)) is None:
                if head.full:
                    return  # one at a time, or two might each take one stage's last slot, again and again
                continue
            # A generous budget is spent here.
            for ticket in [ticket for ticket in self._listeners if ticket.first]:
                if now >= ticket.issued_at + ticket.stream.budget_s - LONGEST_START_S:
                    ticket.stream.talk.share = None
                    hint_s = self._hints.spaced(misfit.delay_s, now)
                    ticket.turn.fail(RefusedError(misfit.message, misfit.reason, hint_s))
            return

    def _admit_files(self, now: float) -> None:
        """Few files run at once, so that they cannot use up the memory that listeners need. One more place
        is kept for a short one."""
        places = self.fleet.talker_rows * len(self.fleet.talkers.candidates())
        running = [ticket for ticket in self._running if ticket.stream.options.whole_file]
        for ticket in tuple(self._files):
            has_place = len(running) < places or (ticket.short and not any(other.short for other in running))
            if has_place and self._place(ticket, self._files, now) is None:
                running.append(ticket)

    def _place(self, ticket: Ticket, queue: list[Ticket], now: float) -> _Misfit | None:
        """Start the turn, or say why not."""
        need, silent = ticket.turn.need(now), self._silent_shares(now) if ticket.first else []
        talker = self._choose(self.fleet.talkers, ticket, need, silent, now)
        decoder = self._choose(self.fleet.code2wavs, ticket, need, silent, now)
        if isinstance(talker, _Misfit):
            # On a shared device both refuse together; the one that uses more of it is the cause.
            decoder_costs_more = _cost(self.fleet.code2wavs) > _cost(self.fleet.talkers)
            return decoder if isinstance(decoder, _Misfit) and decoder_costs_more else talker
        if isinstance(decoder, _Misfit):
            return decoder
        queue.remove(ticket)
        self._running.add(ticket)
        talk = ticket.stream.talk
        talk.share = talk.share or TalkingShare(now)
        if not ticket.started:
            ticket.started = True
            later = not ticket.first and not ticket.stream.options.whole_file
            (metrics.TURN_WAIT if later else metrics.QUEUE).observe(now - ticket.issued_at)
        ticket.turn.start(talker, decoder)
        return None

    def _choose(
        self, pool: Pool, ticket: Ticket, need: Demand, silent: list[tuple[float, str]], now: float
    ) -> Replica | _Misfit:
        replicas, budget_s, delays_s = pool.candidates(ticket.stream.model.id), ticket.stream.budget_s, []
        for replica in replicas:
            if ticket.full.get(replica, -math.inf) > now:
                continue
            if ticket.stream.options.whole_file:
                return replica
            others, own = replica.demands(now), replica.weigh(need, ticket.stream.model.id)
            if ticket.first:
                shares = [replica.weigh(Demand(0.0, share / len(replicas)), model) for share, model in silent]
                delay_s = self.policy.delay_for_stream(own, others, shares, replica.capacity, budget_s)
            else:
                delay_s = self.policy.delay_for_turn(own, others, replica.capacity, budget_s)
            if not delay_s:
                return replica
            delays_s.append(delay_s)
        if not delays_s:
            return _Misfit(
                RETRY_AFTER_S, "memory", f"the {pool.stage} stage has no memory for one more stream"
            )
        return _Misfit(
            min(delays_s), pool.stage, f"the {pool.stage} stage could not keep one more stream fed"
        )

    def _silent_shares(self, now: float) -> list[tuple[float, str]]:
        """Of the conversations that have been admitted and have no turn running, with their models' ids."""
        speaking = {ticket.stream.talk for ticket in self._running}
        return [
            (client.expected_share(now), client.model_id)
            for client in self.clients - speaking
            if client.share
        ]

    def _pool_of(self, replica: Replica) -> Pool:
        return self.fleet.talkers if replica.stage == "talker" else self.fleet.code2wavs


def _cost(pool: Pool) -> float:
    return max(replica.status.batched_cost for replica in pool.replicas)
