"""One request for speech: text in, turn after turn, events out, and one ending."""

import asyncio
import copy
import logging
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import Self

from legato.errors import (
    AuthenticationError,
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
from legato.text.sentence_end import TAIL_CHARS, ends_sentence
from legato_gateway import metrics
from legato_gateway.fleet.notifier import Notifier
from legato_gateway.keys import ApiKeys
from legato_gateway.options import speaks
from legato_gateway.request import (
    Audio,
    Event,
    Finished,
    Flushed,
    Outcome,
    SegmentEnded,
    SegmentStarted,
    SpeechOptions,
    Split,
    Words,
)
from legato_gateway.session.history import SessionHistory
from legato_gateway.session.inbox import Inbox, Mark, Unspoken
from legato_gateway.session.outbox import CANCELLED, ROOM_S, Outbox
from legato_gateway.session.outcomes import record_request
from legato_gateway.session.records import log_without_turn
from legato_gateway.session.state import UtteranceState
from legato_gateway.session.target import Target
from legato_gateway.session.turn import Turn
from legato_gateway.session.words import unspoken_words

logger = logging.getLogger(__name__)
text_logger = logging.getLogger("legato_gateway_text")
"""Silent unless the operator asks for users' text in the log."""

_RATE_WITHOUT_AUDIO = 24_000
_CHARS_TO_TELL_LANGUAGE = 400


class Utterance:
    """Text goes in through plain methods, and events come out by iteration.

    The methods never raise. A fault ends the utterance: iteration then raises it, and later text is dropped.
    """

    seed: int
    """Known once it has started."""
    _state: UtteranceState
    _target: Target
    _first_choice: Target
    _fallback: Target | None
    """The overflow model, until some model has admitted it."""
    _keys: ApiKeys

    def __init__(self, options: SpeechOptions, max_text_chars: int, *, on_socket: bool = False) -> None:
        self._on_socket = on_socket
        self.options = options
        self.request_id = options.caller.request_id or secrets.token_hex(8)
        self.sample_rate = _RATE_WITHOUT_AUDIO
        """The model's, once it has started. One that never starts has no audio."""
        self.model_name = ""
        """The name of the model that speaks. Overflow may change it, but not once there has been audio."""
        self.task: asyncio.Task[None] | None = None
        """Runs from the start until the ending."""
        self._inbox = Inbox(max_text_chars)
        self._changes = Notifier()
        self._turn: Turn | None = None
        self._flush_timer: asyncio.TimerHandle | None = None
        self._key_audio = metrics.KEY_AUDIO.labels(options.caller.identity.name)
        self._first_audio_s: float | None = None
        self._underrun_s = 0.0
        self._draining = self._recorded = self._capped = False
        self._cut = False
        """A segment that the client has had ended at the server's cap, and not at one of its own."""
        self._attach(Outbox())

    def _attach(self, outbox: Outbox) -> None:
        """Set the state that an utterance does not take over from the one before it."""
        self.delivered = False
        """Iteration has reached the ending."""
        self._outbox = outbox
        self._inbox.on_change, outbox.on_taken = self._wake, self._on_read
        self._flushes: deque[bool] = deque()
        """For each flush that is under way, whether the client asked for it."""
        self._open_flushes = 0
        """The flushes that have no answer yet. It is right until the first turn; overflow needs no more."""
        self.flush_asked = False
        self._tail = ""
        self._between_replies = True
        """The client has had no speech since the start, or since its last flush was answered."""

    @property
    def ending(self) -> Finished | LegatoError | None:
        return self._outbox.ending

    @property
    def cancelled(self) -> bool:
        return self.ending == CANCELLED

    @property
    def stopped(self) -> bool:
        """It has failed or been cancelled."""
        return self.cancelled or isinstance(self.ending, LegatoError)

    @property
    def speaking(self) -> bool:
        """It has started, and its client waits for more of it."""
        return self.task is not None and not (self.delivered and self.stopped)

    @property
    def text_ended(self) -> bool:
        return self._inbox.ended

    @property
    def text_chars(self) -> int:
        return self._inbox.unanswered_chars

    # What an API module does with it.

    def push(self, text: str) -> None:
        """Add text. Empty text keeps an idle utterance alive."""
        if self.stopped:
            return
        self._tail = (self._tail + text[-TAIL_CHARS:])[-TAIL_CHARS:]
        text_logger.info("request %s says %r", self.request_id, text)
        if text and not text.isspace():
            self._stop_flush_timer()
        try:
            self._inbox.push(text)
        except LegatoError as error:
            self.fail(error)
        else:
            metrics.KEY_CHARACTERS.labels(self.options.caller.identity.name).inc(len(text))

    def flush(self, *, asked: bool = True) -> None:
        """Speak the text so far without waiting for the end of its sentence. `Flushed` answers it."""
        if self.stopped:
            return
        self._stop_flush_timer()
        self._flushes.append(asked)
        self.flush_asked |= asked
        self._open_flushes += 1
        try:
            self._inbox.flush()
        except LegatoError as error:
            self.fail(error)

    def flush_after(self, delay_s: float, *, if_sentence_ended: bool = False) -> None:
        """Flush the text so far, unless more comes within this time."""

        def flush() -> None:
            if not if_sentence_ended or ends_sentence(self._tail, self.options.language):
                self.flush(asked=False)

        self._stop_flush_timer()
        if self._inbox.blank or self._inbox.flushed or self.text_ended:
            return
        if delay_s:
            self._flush_timer = asyncio.get_running_loop().call_later(delay_s, flush)
        else:
            flush()

    def end(self) -> None:
        """No more text will come."""
        self._stop_flush_timer()
        if self.task and self.ending is None:
            self._state.history.ended = True
        self._inbox.end()

    def cancel(self) -> None:
        """End at once, and drop the events that the client has not had."""
        self._stop(CANCELLED)

    def fail(self, error: LegatoError) -> None:
        """End with an error, which follows the events that are waiting."""
        self._stop(error)

    async def wait_for_text_end(self) -> None:
        await self._changes.until(lambda: self.text_ended or self.cancelled)

    async def __aiter__(self) -> AsyncIterator[Event]:
        while True:
            event = await self._outbox.get()
            self.delivered = isinstance(event, Finished | LegatoError)
            if isinstance(event, LegatoError):
                raise event
            self._hand_over(event)
            unspoken = Unspoken()
            if isinstance(event, Flushed):
                unspoken = self._inbox.answered()
                event = Flushed(unspoken.dropped_chars, self._flushes.popleft())
            elif isinstance(event, Finished) and event.outcome is not Outcome.CANCELLED:
                unspoken = self._inbox.at_end
            if unspoken.words and self.options.word_timestamps:
                yield Words(unspoken_words(unspoken.words, self._outbox.total_s - self._outbox.queued_s))
            yield event
            if isinstance(event, Finished):
                return

    # What its session and the dispatcher do with it.

    async def needs_start(self) -> bool:
        """Wait for text or a flush. Return false if the utterance ends without either."""
        inbox = self._inbox
        await self._changes.until(lambda: self.ending or not inbox.blank or self._flushes or inbox.ended)
        if inbox.blank and not self._flushes:
            self._outbox.end(Finished(Outcome.COMPLETE))
        return self.ending is None

    def start(
        self, first_choice: Target, targets: Sequence[Target], history: SessionHistory, keys: ApiKeys
    ) -> None:
        """Try the targets in order. The first choice sets the sample rate, even if it is not among them."""
        target, self._fallback = targets[0], targets[1] if len(targets) > 1 else None
        options, model = target.options, target.model
        seeds = (options.seed, target.plan.default_seed, secrets.randbits(48))
        self.seed = next(seed for seed in seeds if seed is not None)
        self.sample_rate = first_choice.model.spec.sample_rate
        self._first_choice, self._keys = first_choice, keys
        self._state = UtteranceState(
            request_id=self.request_id,
            seed=self.seed,
            options=options,
            plan=target.plan,
            model=model,
            history=history,
            inbox=self._inbox,
            outbox=self._outbox,
        )
        self._use(target)
        if self._fallback:
            self._inbox.keep_history()
        history.listens, history.ended = not options.whole_file, self.text_ended
        # Time that the text spent behind the client's earlier utterances is no wait for first audio.
        self._inbox.asked_at = self._inbox.asked_at and time.monotonic()
        self.task = asyncio.create_task(self._run())

    def restart(self) -> Self:
        """Cancel this utterance, and return the next one of the same request.

        That has the same voice, and its times and offsets go on from where the client had got to.
        """
        self._close_turn("interrupted")
        following = copy.copy(self)
        self._recorded = True  # the request is counted once, when its last utterance ends
        self.cancel()
        state = self._state
        state.outbox = self._outbox.following()
        state.interruptions, state.seeds = state.interruptions + 1, 0
        following._attach(state.outbox)
        state.inbox.discard()
        following.task = asyncio.create_task(following._run())
        return following

    def notice_drain(self, hurried: bool) -> None:
        self._draining, self._state.hurried = True, hurried
        self._wake()

    # Its own work.

    def _stop(self, ending: Finished | LegatoError) -> None:
        self._stop_flush_timer()
        if self.ending is None and (self.task or isinstance(ending, LegatoError)):
            self._conclude(ending)
        if self.task:
            self.task.cancel()
        self._outbox.end(ending)
        self._changes.notify()

    def _stop_flush_timer(self) -> None:
        if self._flush_timer:
            self._flush_timer.cancel()

    def _hand_over(self, event: Event) -> None:
        """Account for an event that the client is about to get, or raise if it must not get it."""
        options = self.options
        match event:
            case Audio():
                self._key_audio.inc(len(event.pcm) / 2 / self.sample_rate)
            case Flushed():
                self._between_replies = True
            case SegmentStarted() if self._between_replies:
                # A client that asks again before its listener runs dry stays in one turn for ever.
                self._between_replies = False
                self._confirm_key()
            case SegmentEnded(capped=True) if event.frames != options.max_new_tokens:
                self._cut = True
            case Finished(Outcome.CAPPED) if self._cut and not options.reports_outcome:
                raise SynthesisError("the speech was cut short: the model reached its length cap")

    def _confirm_key(self) -> None:
        try:
            self._keys.confirm(self.options.caller.identity)
        except AuthenticationError as error:
            self.fail(error)
            self.delivered = True
            raise

    async def _run(self) -> None:
        ending: Finished | LegatoError
        try:
            try:
                await self._try_target()
            except OverloadedError:
                if not self._overflow():
                    raise
                await self._try_target()
            outcome = Outcome.CAPPED if self._capped else Outcome.COMPLETE
            ending = Finished(outcome, self._inbox.at_end.dropped_chars)
        except LegatoError as error:
            ending = error
        except Exception:
            logger.exception("request %s failed", self.request_id)
            ending = SynthesisError(f"the gateway failed; its log has request {self.request_id}")
        self._conclude(ending)
        self._outbox.end(ending)

    async def _try_target(self) -> None:
        if not self._inbox.has_reader:
            await self._target.admission.take_in(self._state)
            await self._prepare()
        await self._speak()

    def _use(self, target: Target) -> None:
        self._target, self.model_name, history = target, target.plan.name, self._state.history
        self._outbox.set_rates(target.model.spec.sample_rate, self.sample_rate)
        if not history.admitted:
            history.overflowed = target is not self._first_choice
            metrics.OVERFLOWS.labels(self._first_choice.plan.name).inc(history.overflowed)

    def _overflow(self) -> bool:
        """After a refusal, go back to the start of the text with the overflow model, if that may speak it."""
        target, inbox, self._fallback = self._fallback, self._inbox, None
        if target is None or self._state.history.admitted or self._outbox.total_s:
            return False
        language = target.options.language or language_of(
            inbox.opening_text(_CHARS_TO_TELL_LANGUAGE), so_far=""
        )
        if not (language == UNKNOWN or speaks(target.model.capabilities, language)):
            return False
        if not inbox.rewind(self._open_flushes):
            return False
        if self._turn:  # the time to first audio includes the wait for the refusal
            inbox.asked_at, self._turn = self._turn.playback.asked_at, None
        parts = {"options": target.options, "plan": target.plan, "model": target.model}
        self._state = replace(self._state, segments=0, seeds=0, **parts)  # type: ignore[arg-type]
        self._use(target)
        return True

    async def _prepare(self) -> None:
        state, options, model = self._state, self._state.options, self._state.model.capabilities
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
        self._inbox.read_with(reader)

    async def _speak(self) -> None:
        while (item := await self._next_item()) is not Mark.END:
            self._inbox.take()
            if item is Mark.FLUSH:
                self._open_flushes -= 1
                self._outbox.put(Flushed())
            elif not item.is_pause or item.break_s is not None:  # the silence between turns is pause enough
                self._keys.confirm(self.options.caller.identity)
                turn = self._turn = Turn(self._state, self._target.admission, item)
                await turn.run()
                if turn is self._turn:
                    self._close_turn("complete")
        if self._inbox.blank and not self._on_socket:
            raise InvalidRequestError("the text is blank", param="input")

    async def _next_item(self) -> Segment | Mark:
        """Between turns. The idle time counts from when the listener ran dry, or from the last command."""
        timeout_s, silent_at = self._state.plan.limits.idle_timeout_s, time.monotonic()
        while True:
            if isinstance(item := self._inbox.peek(), Segment) and self._outbox.queued_s > ROOM_S:
                await self._changes.wait()
            elif item is not None:
                return item
            elif self._may_be_closed():
                raise UnavailableError("the server is stopping: open a new stream", retry_after_s=0.0)
            elif (left_s := max(silent_at, self._inbox.heard_at) + timeout_s - time.monotonic()) > 0:
                await self._changes.wait(left_s)
            else:
                raise TimedOutError(f"no text came for {timeout_s:g} s")

    def _may_be_closed(self) -> bool:
        """A drain loses no text. A socket's utterance runs to its end, and then its session closes."""
        return self._draining and not (self._inbox.pending_chars or self._on_socket)

    def _wake(self) -> None:
        self._changes.notify()
        if self._turn:
            self._turn.wake()

    def _on_read(self) -> None:
        self._changes.notify()
        if self._turn:
            self._turn.read()

    def _close_turn(self, outcome: str, error: LegatoError | None = None) -> None:
        if (turn := self._turn) is None:
            return
        self._turn = None
        turn.close(outcome, error)
        self._capped |= self._state.capped
        self._state.capped = False
        self._underrun_s = max(self._underrun_s, turn.playback.underrun_s)
        if self._first_audio_s is None:
            self._first_audio_s = turn.playback.first_audio_s

    def _conclude(self, ending: Finished | LegatoError) -> None:
        """Close the turn, and record the request."""
        error = ending if isinstance(ending, LegatoError) else None
        has_row = self._turn is not None or (error is None and self._state.turns > 0)
        # A socket's way to interrupt is to cancel one of its utterances.
        self._close_turn("error" if error else "interrupted" if self._on_socket else "cancelled", error)
        if self._recorded:
            return
        self._recorded, summary = True, ""
        if self.task:
            first_audio = "none" if self._first_audio_s is None else f"{self._first_audio_s:.3f} s"
            summary = (
                f"audio {self._outbox.total_s:.2f} s, first audio {first_audio}, "
                f"underrun {self._underrun_s:.3f} s, turns {self._state.turns}"
            )
        outcome = record_request(self.options.caller, self.request_id, ending, summary)
        if self.task:
            metrics.MODEL_REQUESTS.labels(self.model_name, outcome).inc()
        if not has_row:
            log_without_turn(
                self.request_id, self._target.options if self.task else self.options, outcome, error
            )
