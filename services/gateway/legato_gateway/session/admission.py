"""Admission: asks a model's ledger on behalf of turns, wakes those that wait, and words the refusals."""

import asyncio
import time
from dataclasses import dataclass, field

from legato.deploy.plan import Plan
from legato.errors import UnavailableError
from legato.streaming.forecast import GUARD_S, Demand
from legato.streaming.ledger import Grant, Kind, Refuse, Request, Wait
from legato_gateway import metrics
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.request import RefusedError
from legato_gateway.session.history import SessionHistory
from legato_gateway.session.state import UtteranceState

RETRY_AFTER_S = 1.0

_NEW_PER_PASS = 4
"""New utterances that read their text in one pass of the event loop. Audio that is due waits for these."""
_SENTENCE_CHARS = 100
_SHORTAGES = {
    "talker": "the talker stage could not keep one more listener fed",
    "code2wav": "the code2wav stage could not keep one more listener fed",
    "memory": "the {stage} stage has no memory for one more turn",
    "host": "the server's processors could not keep one more listener fed",
}


@dataclass(eq=False)
class Ticket:
    """A turn's key in the ledger."""

    wakeup: asyncio.Event = field(default_factory=asyncio.Event)
    """Set when the turn should ask again, or has been preempted."""
    preempted: bool = False
    granted: bool = False
    """It has had a grant at some time."""
    unserved_since: float | None = None


class Admission:
    """One model's ledger, as the gateway's event loop uses it."""

    def __init__(self, plan: Plan, fleet: Fleet) -> None:
        self.plan, self.ledger, self.fleet = plan, fleet.ledger, fleet
        self._intake = asyncio.Semaphore(_NEW_PER_PASS)

    @property
    def queued_files(self) -> int:
        return self.ledger.waiting(Kind.OFFLINE)

    async def take_in(self, state: UtteranceState) -> None:
        """Let a new session's utterance go on to read its text, or refuse it while that is still cheap."""
        if state.history.admitted:
            return
        began_at = time.monotonic() - state.options.caller.waited_s
        async with self._intake:
            await asyncio.sleep(0)
        now, chars = time.monotonic(), state.inbox.pending_chars
        if state.options.whole_file:
            return
        if self.ledger.running and now - began_at > max(state.budget_s / 2, GUARD_S):
            raise _refusal(self.ledger.refuse(Refuse("host", "", RETRY_AFTER_S), now))
        # Markup is not spoken, so a long text may be no longer than a sentence.
        audio_s = state.expected_s(min(chars, _SENTENCE_CHARS))
        demand = Demand(audio_s, prefill_s=audio_s, playback_rate=state.playback_rate)
        request = Request(state.history, Kind.FIRST, demand, state.model.id, state.budget_s)
        if chars and (refusal := self.ledger.check(request, now)):
            raise _refusal(refusal)

    def ask(self, ticket: Ticket, request: Request, now: float) -> Grant | Wait:
        """Raises if the turn is refused, or if no replica has been ready for too long."""
        limits, queued = self.plan.limits, self.queued_files
        answer = self.ledger.ask(ticket, request, now)
        if isinstance(answer, Refuse):
            raise _refusal(answer)
        if isinstance(answer, Grant):
            for victim in answer.preempted:
                assert isinstance(victim, Ticket)
                victim.preempted = True
                victim.wakeup.set()
            if not ticket.granted:
                (metrics.TURN_WAIT if request.kind is Kind.LATER else metrics.QUEUE).observe(request.waited_s)
            ticket.granted, ticket.unserved_since = True, None
            self._wake_next()
            return answer
        assert isinstance(request.session, SessionHistory)
        if self.queued_files > max(queued, limits.max_queued_files) and not request.session.admitted:
            message = f"the server has its limit of {limits.max_queued_files} whole-file requests waiting"
            raise RefusedError(message, reason="file_queue", retry_after_s=RETRY_AFTER_S)
        ticket.unserved_since = (ticket.unserved_since or now) if answer.unserved else None
        if now > (ticket.unserved_since or now) + limits.failover_timeout_s:
            reason = self.fleet.why_unready(request.model_id) or "no replica has loaded the voice"
            raise UnavailableError(f"{reason}; no replica took over within {limits.failover_timeout_s:g} s")
        return answer

    def release(self, ticket: Ticket) -> None:
        self.ledger.release(ticket)
        self._wake_next()

    def reserve(self, history: SessionHistory, model_id: str, now: float) -> None:
        """Keep room for an admitted session that has no turn running, if it may speak again."""
        if history.share is not None and history.expected_share(now):
            self.ledger.reserve(history, history.share, model_id, now)

    def _wake_next(self) -> None:
        for ticket in self.ledger.next_in_line():
            assert isinstance(ticket, Ticket)
            ticket.wakeup.set()


def _refusal(refusal: Refuse) -> RefusedError:
    message = _SHORTAGES[refusal.reason].format(stage=refusal.stage)
    return RefusedError(message, refusal.reason, refusal.retry_after_s)
