"""Speaks a request's text, turn after turn, on its first choice of model or else on the overflow model."""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace

from legato.errors import (
    InvalidRequestError,
    LegatoError,
    OverloadedError,
    SynthesisError,
    TimedOutError,
    UnavailableError,
)
from legato.text import Reader
from legato.text.detection import UNKNOWN, language_of
from legato.text.segment import Segment
from legato_gateway import metrics
from legato_gateway.fleet.notifier import Notifier
from legato_gateway.keys import ApiKeys
from legato_gateway.options import speaks
from legato_gateway.request import Finished, Flushed, Outcome, Split
from legato_gateway.session.inbox import Mark
from legato_gateway.session.outbox import ROOM_S
from legato_gateway.session.outcomes import record_request
from legato_gateway.session.records import log_without_turn
from legato_gateway.session.state import UtteranceState
from legato_gateway.session.target import Target
from legato_gateway.session.turn import Turn

logger = logging.getLogger(__name__)

_CHARS_TO_TELL_LANGUAGE = 400


class TurnRunner:
    """Takes segments from the inbox, runs a turn for them, and records the request when it ends.

    It lasts as long as the request, so the utterance that follows an interrupt has the same one.
    """

    def __init__(
        self,
        state: UtteranceState,
        first_choice: Target,
        targets: Sequence[Target],
        keys: ApiKeys,
        *,
        on_socket: bool,
    ) -> None:
        self.state, self._first_choice, self._keys, self._on_socket = state, first_choice, keys, on_socket
        self._fallback = targets[1] if len(targets) > 1 else None
        """The overflow model, until it has been tried."""
        self._changes = Notifier()
        self._turn: Turn | None = None
        self._answered_flushes = 0
        """The flushes that were answered outside a turn, since the last interrupt."""
        self._first_audio_s: float | None = None
        self._underrun_s = 0.0
        self._draining = self._recorded = self._capped = False
        self._use(targets[0])
        if self._fallback:
            state.inbox.keep_history()

    async def run(self) -> None:
        """Speak until the text ends or something fails, and give the outbox its ending."""
        ending: Finished | LegatoError
        try:
            try:
                await self._speak()
            except OverloadedError:
                if not self._overflow():
                    raise
                await self._speak()
            outcome = Outcome.CAPPED if self._capped else Outcome.COMPLETE
            ending = Finished(outcome, self.state.inbox.at_end.dropped_chars)
        except LegatoError as error:
            ending = error
        except Exception:
            logger.exception("request %s failed", self.state.request_id)
            ending = SynthesisError(f"the gateway failed; its log has request {self.state.request_id}")
        self.conclude(ending)
        self.state.outbox.end(ending)

    def wake(self) -> None:
        """Tell it that a command has come."""
        self._changes.notify()
        if self._turn:
            self._turn.wake()

    def read(self) -> None:
        """Tell it that the client has taken some audio."""
        self._changes.notify()
        if self._turn:
            self._turn.read()

    def notice_drain(self, hurried: bool) -> None:
        self._draining, self.state.hurried = True, hurried
        self.wake()

    def interrupt(self) -> None:
        """Drop the turn and the unspoken text, and change to a new outbox. `run` may then begin again."""
        self._close_turn("interrupted")
        state, self._answered_flushes = self.state, 0
        state.outbox = state.outbox.following()
        state.interruptions, state.seeds = state.interruptions + 1, 0
        state.inbox.discard()

    def confirm_key(self) -> None:
        """Raise if the caller's key has been revoked."""
        self._keys.confirm(self.state.options.caller.identity)

    def conclude(self, ending: Finished | LegatoError) -> None:
        """Close the turn, and record the request unless an earlier utterance of it has ended."""
        state, error = self.state, ending if isinstance(ending, LegatoError) else None
        has_row = self._turn is not None or (error is None and state.turns > 0)
        # A socket's way to interrupt is to cancel one of its utterances.
        self._close_turn("error" if error else "interrupted" if self._on_socket else "cancelled", error)
        if self._recorded:
            return
        self._recorded = True
        first_audio = "none" if self._first_audio_s is None else f"{self._first_audio_s:.3f} s"
        summary = (
            f"audio {state.outbox.total_s:.2f} s, first audio {first_audio}, "
            f"underrun {self._underrun_s:.3f} s, turns {state.turns}"
        )
        outcome = record_request(state.options.caller, state.request_id, ending, summary)
        metrics.MODEL_REQUESTS.labels(state.plan.name, outcome).inc()
        if not has_row:
            log_without_turn(state.request_id, state.options, outcome, error)

    # The model.

    def _use(self, target: Target) -> None:
        self._target, history = target, self.state.history
        self.state.outbox.set_rates(target.model.spec.sample_rate, self._first_choice.model.spec.sample_rate)
        if not history.admitted:
            history.overflowed = target is not self._first_choice
            metrics.OVERFLOWS.labels(self._first_choice.plan.name).inc(history.overflowed)

    def _overflow(self) -> bool:
        """After a refusal, go back to the start of the text with the overflow model, if that may speak it."""
        target, inbox, self._fallback = self._fallback, self.state.inbox, None
        if target is None or self.state.history.admitted or self.state.outbox.total_s:
            return False
        language = target.options.language or language_of(
            inbox.opening_text(_CHARS_TO_TELL_LANGUAGE), so_far=""
        )
        if not (language == UNKNOWN or speaks(target.model.capabilities, language)):
            return False
        if not inbox.rewind(self._answered_flushes):
            return False
        if self._turn:  # the time to first audio includes the wait for the refusal
            inbox.asked_at, self._turn = self._turn.playback.asked_at, None
        self.state = replace(
            self.state, options=target.options, plan=target.plan, model=target.model, segments=0, seeds=0
        )
        self._use(target)
        return True

    async def _prepare(self) -> None:
        state, options, model = self.state, self.state.options, self.state.model.capabilities
        state.voice = await self._target.voices.resolve(options, model, is_model=bool(state.model.id))
        would_change_voice = model.invents_voice and not (state.voice.name or state.voice.key)
        split = Split.NONE if options.split is Split.AUTO and would_change_voice else options.split
        reader = Reader(
            model,
            split=split.value,
            verbatim=not options.normalize,
            language=options.language,
            lexicon=state.plan.lexicon,
            options={"instructions": options.instructions, **options.extra_params},
        )
        state.inbox.read_with(reader)

    # The turns.

    async def _speak(self) -> None:
        state, inbox = self.state, self.state.inbox
        if not inbox.has_reader:
            await self._target.admission.take_in(state)
            await self._prepare()
        while (item := await self._next_item()) is not Mark.END:
            inbox.take()
            if item is Mark.FLUSH:
                self._answered_flushes += 1
                state.outbox.put(Flushed())
            elif not item.is_pause or item.break_s is not None:  # the silence between turns is pause enough
                self.confirm_key()
                self._turn = Turn(state, self._target.admission, item)
                await self._turn.run()
                self._close_turn("complete")
        if inbox.blank and not self._on_socket:
            raise InvalidRequestError("the text is blank", param="input")

    async def _next_item(self) -> Segment | Mark:
        """Between turns. The idle time counts from when the listener ran dry, or from the last command."""
        inbox, timeout_s = self.state.inbox, self.state.plan.limits.idle_timeout_s
        silent_at = time.monotonic()
        while True:
            if isinstance(item := inbox.peek(), Segment) and self.state.outbox.queued_s > ROOM_S:
                await self._changes.wait()
            elif item is not None:
                return item
            # A drain loses no text. A socket's utterance runs to its end, and then its session closes.
            elif self._draining and not (inbox.pending_chars or self._on_socket):
                raise UnavailableError("the server is stopping: open a new stream", retry_after_s=0.0)
            elif (left_s := max(silent_at, inbox.heard_at) + timeout_s - time.monotonic()) > 0:
                await self._changes.wait(left_s)
            else:
                raise TimedOutError(f"no text came for {timeout_s:g} s")

    def _close_turn(self, outcome: str, error: LegatoError | None = None) -> None:
        if (turn := self._turn) is None:
            return
        self._turn = None
        turn.close(outcome, error)
        self._capped |= turn.playback.capped
        self._underrun_s = max(self._underrun_s, turn.playback.underrun_s)
        if self._first_audio_s is None:
            self._first_audio_s = turn.playback.first_audio_s
