"""One request for speech, as an API module sees it: text in, events out, and one ending."""

import asyncio
import logging
import secrets
import time
from collections import deque
from collections.abc import AsyncIterator, Sequence

from legato.errors import AuthenticationError, LegatoError, SynthesisError
from legato.text.sentence_end import TAIL_CHARS, ends_sentence
from legato_gateway import metrics
from legato_gateway.fleet.notifier import Notifier
from legato_gateway.keys import ApiKeys
from legato_gateway.request import (
    Audio,
    Event,
    Finished,
    Flushed,
    Outcome,
    SegmentEnded,
    SegmentStarted,
    SpeechOptions,
    Words,
)
from legato_gateway.session.history import SessionHistory
from legato_gateway.session.inbox import Inbox, Unspoken
from legato_gateway.session.outbox import CANCELLED, Outbox
from legato_gateway.session.outcomes import record_request
from legato_gateway.session.records import log_without_turn
from legato_gateway.session.runner import TurnRunner
from legato_gateway.session.state import UtteranceState
from legato_gateway.session.target import Target
from legato_gateway.session.words import unspoken_words

text_logger = logging.getLogger("legato_gateway_text")
"""Silent unless the operator asks for users' text in the log."""

_RATE_WITHOUT_AUDIO = 24_000


class Utterance:
    """Text goes in through plain methods, and events come out by iteration.

    The methods never raise. A fault ends the utterance: iteration then raises it, and later text is dropped.
    """

    seed: int
    """Known once it has started."""

    def __init__(self, options: SpeechOptions, inbox: Inbox, *, on_socket: bool = False) -> None:
        self.options, self._inbox, self._on_socket = options, inbox, on_socket
        self.request_id = options.caller.request_id or secrets.token_hex(8)
        self.sample_rate = _RATE_WITHOUT_AUDIO
        """The model's, once it has started. One that never starts has no audio."""
        self.task: asyncio.Task[None] | None = None
        """Runs from the start until the ending."""
        self.delivered = False
        """Iteration has reached the ending."""
        self.flush_asked = False
        self._runner: TurnRunner | None = None
        self._outbox = Outbox()
        self._changes = Notifier()
        self._flushes: deque[bool] = deque()
        """For each flush that is under way, whether the client asked for it."""
        self._flush_timer: asyncio.TimerHandle | None = None
        self._tail = ""
        self._key_audio = metrics.KEY_AUDIO.labels(options.caller.identity.name)
        self._between_replies = True
        """The client has had no speech since the start, or since its last flush was answered."""
        self._cut = False
        """A segment that the client has had ended at the server's cap, and not at one of its own."""
        inbox.on_change = self._wake

    @property
    def model_name(self) -> str:
        """The name of the model that speaks. Overflow may change it, but not once there has been audio."""
        return self._runner.state.plan.name if self._runner else ""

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
        if self._runner and self.ending is None:
            self._runner.state.history.ended = True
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
        target, inbox = targets[0], self._inbox
        seeds = (target.options.seed, target.plan.default_seed, secrets.randbits(48))
        state = UtteranceState(
            request_id=self.request_id,
            seed=next(seed for seed in seeds if seed is not None),
            options=target.options,
            plan=target.plan,
            model=target.model,
            history=history,
            inbox=inbox,
            outbox=self._outbox,
        )
        history.listens, history.ended = not target.options.whole_file, self.text_ended
        # Time that the text spent behind the client's earlier utterances is no wait for first audio.
        inbox.asked_at = inbox.asked_at and time.monotonic()
        self._run_on(TurnRunner(state, first_choice, targets, keys, on_socket=self._on_socket))

    def restart(self) -> "Utterance":
        """Cancel this utterance, and return the next one of the same request.

        That has the same voice, and its times and offsets go on from where the client had got to.
        """
        assert self._runner is not None
        self._runner.interrupt()
        self._end(CANCELLED)  # the request is counted once, when its last utterance ends
        following = Utterance(self.options, self._inbox, on_socket=self._on_socket)
        following._cut = self._cut
        following._run_on(self._runner)
        return following

    def notice_drain(self, hurried: bool) -> None:
        if self._runner:
            self._runner.notice_drain(hurried)

    # Its own work.

    def _run_on(self, runner: TurnRunner) -> None:
        self._runner, state = runner, runner.state
        self.request_id, self.seed, self.sample_rate = state.request_id, state.seed, state.outbox.sample_rate
        self._outbox, state.outbox.on_taken = state.outbox, runner.read
        self.task = asyncio.create_task(runner.run())

    def _wake(self) -> None:
        self._changes.notify()
        if self._runner:
            self._runner.wake()

    def _stop(self, ending: Finished | LegatoError) -> None:
        """Record the request, unless it has ended already or is cancelled before it has started."""
        if self.ending is None and self._runner:
            self._runner.conclude(ending)
        elif self.ending is None and isinstance(ending, LegatoError):
            outcome = record_request(self.options.caller, self.request_id, ending, summary="")
            log_without_turn(self.request_id, self.options, outcome, ending)
        self._end(ending)

    def _end(self, ending: Finished | LegatoError) -> None:
        self._stop_flush_timer()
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
        assert self._runner is not None
        try:
            self._runner.confirm_key()
        except AuthenticationError as error:
            self.fail(error)
            self.delivered = True
            raise
