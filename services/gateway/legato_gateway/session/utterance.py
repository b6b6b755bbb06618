"""One stream: commands in, turn after turn, events out, and one ending."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator

from legato.errors import (
    AuthenticationError,
    InvalidRequestError,
    LegatoError,
    NotFoundError,
    OverloadedError,
    SynthesisError,
    TimedOutError,
    UnavailableError,
)
from legato.text import Reader
from legato.text.segment import Segment
from legato_gateway import metrics
from legato_gateway.fleet.notifier import Notifier
from legato_gateway.keys import ApiKeys
from legato_gateway.request import (
    Audio,
    DanglingAliasError,
    Event,
    Finished,
    Flushed,
    Interrupted,
    Outcome,
    RefusedError,
    SegmentEnded,
    SegmentStarted,
    Split,
    Words,
)
from legato_gateway.session.admission import Admission
from legato_gateway.session.inbox import Mark, Unspoken
from legato_gateway.session.outbox import ROOM_S
from legato_gateway.session.state import StreamState
from legato_gateway.session.turn import Turn
from legato_gateway.session.words import unspoken_words
from legato_gateway.voices.resolver import Voices

logger = logging.getLogger(__name__)
text_logger = logging.getLogger("legato_gateway_text")
"""Silent unless the operator asks for users' text in the log."""


class Utterance:
    """Text goes in through plain methods, and events come out by iteration."""

    def __init__(
        self,
        stream: StreamState,
        admission: Admission,
        voices: Voices,
        keys: ApiKeys,
        draining: asyncio.Event,
    ) -> None:
        self.request_id, self.seed = stream.request_id, stream.seed
        self.sample_rate = stream.model.spec.sample_rate
        self._stream, self._admission, self._keys = stream, admission, keys
        self._inbox, self._outbox = stream.inbox, stream.outbox
        self._inbox.on_change, self._outbox.on_taken = self._wake, self._on_read
        self._changes = Notifier()
        self._turn: Turn | None = None
        self._draining = draining
        self._key_audio = metrics.KEY_AUDIO.labels(stream.options.caller.identity.name)
        self._first_audio_s: float | None = None
        self._underrun_s = 0.0
        self._capped = False
        self._cut = False
        """A segment that the client has had ended at the server's cap, and not at one of its own."""
        self._between_replies = True
        """The client has had no speech since the start, or since its last flush or interrupt was answered."""
        self.task = asyncio.create_task(self._run(voices))
        """Done once the stream has its ending."""

    def push(self, text: str) -> None:
        """Empty text keeps an idle stream alive."""
        text_logger.info("request %s says %r", self.request_id, text)
        try:
            self._inbox.push(text)
        except LegatoError as error:
            self.stop(error)
            raise
        metrics.KEY_CHARACTERS.labels(self._stream.options.caller.identity.name).inc(len(text))

    def flush(self) -> None:
        self._inbox.flush()

    def end(self) -> None:
        self._stream.talk.ended = True
        self._inbox.end()

    def interrupt(self) -> None:
        """Drop the turn, and all text and events that the client has not had. `Interrupted` answers it."""
        if isinstance(self._outbox.ending, LegatoError) or self._outbox.ending == Finished(Outcome.CANCELLED):
            return
        self._close_turn("interrupted")
        self._outbox.interrupt()
        self._inbox.discard()
        self._stream.interruptions += 1
        self._stream.seeds = 0
        if len(self._outbox) > self._stream.plan.limits.max_text_chars:
            self.stop(InvalidRequestError("the client keeps interrupting, and reads none of the answers"))

    def cancel(self) -> None:
        self.stop(Finished(Outcome.CANCELLED))

    def notice_drain(self, hurried: bool) -> None:
        self._stream.hurried = hurried
        self._wake()

    def stop(self, ending: Finished | LegatoError) -> None:
        if self._outbox.ending is None:
            # A conversation's way to interrupt is to cancel one of its requests.
            cancelled = "interrupted" if self._stream.talk.lasting else "cancelled"
            self._close_turn("error" if isinstance(ending, LegatoError) else cancelled)
            self._record(ending)
            self.task.cancel()
        self._outbox.end(ending)

    async def __aiter__(self) -> AsyncIterator[Event]:
        while True:
            self._hand_over(event := await self._outbox.get())
            unspoken = Unspoken()
            if isinstance(event, Flushed):
                unspoken = self._inbox.answered()
                event = Flushed(unspoken.dropped_chars)
            elif isinstance(event, Finished) and event.outcome is not Outcome.CANCELLED:
                unspoken = self._inbox.at_end
            if unspoken.words and self._stream.options.word_timestamps:
                yield Words(unspoken_words(unspoken.words, self._outbox.total_s - self._outbox.queued_s))
            yield event
            if isinstance(event, Finished):
                return

    def _hand_over(self, event: Event) -> None:
        """Account for an event that the client is about to get, or raise if it must not get it."""
        options = self._stream.options
        match event:
            case Audio():
                self._key_audio.inc(len(event.pcm) / 2 / self.sample_rate)
            case Flushed() | Interrupted():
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
            self._keys.confirm(self._stream.options.caller.identity)
        except AuthenticationError as error:
            self.stop(error)
            raise

    async def _run(self, voices: Voices) -> None:
        ending: Finished | LegatoError
        try:
            await self._admission.take_in(self._stream)
            await self._prepare(voices)
            await self._speak()
            outcome = Outcome.CAPPED if self._capped else Outcome.COMPLETE
            ending = Finished(outcome, self._inbox.at_end.dropped_chars)
        except LegatoError as error:
            ending = error
        except Exception:
            logger.exception("request %s failed", self.request_id)
            ending = SynthesisError(f"the gateway failed; its log has request {self.request_id}")
        self._close_turn("error")
        self._record(ending)
        self._outbox.end(ending)

    async def _prepare(self, voices: Voices) -> None:
        stream, options, model = self._stream, self._stream.options, self._stream.model.capabilities
        stream.voice = await voices.resolve(options, model, is_model=bool(stream.model.id))
        would_change_voice = model.invents_voice and not (stream.voice.name or stream.voice.key)
        split = Split.NONE if options.split is Split.AUTO and would_change_voice else options.split
        reader = Reader(
            model,
            split=split.value,
            verbatim=not options.normalize,
            language=options.language,
            lexicon=stream.plan.lexicon,
            options={"instructions": options.instructions, **options.extra_params},
        )
        self._inbox.read_with(reader)

    async def _speak(self) -> None:
        while (item := await self._next_item()) is not Mark.END:
            self._inbox.take()
            if item is Mark.FLUSH:
                self._outbox.put(Flushed())
            elif not item.is_pause or item.break_s is not None:  # the silence between turns is pause enough
                self._keys.confirm(self._stream.options.caller.identity)
                turn = self._turn = Turn(self._stream, self._admission, item)
                await turn.run()
                if turn is self._turn:
                    self._close_turn("complete")
        if self._inbox.blank:
            raise InvalidRequestError("the text is blank", param="input")

    async def _next_item(self) -> Segment | Mark:
        """Between turns. The idle time counts from when the listener ran dry, or from the last command."""
        timeout_s, silent_at = self._stream.plan.limits.idle_timeout_s, time.monotonic()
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
        """A drain loses no text. A conversation's request runs to its end: its door closes the socket."""
        return self._draining.is_set() and not (self._inbox.pending_chars or self._stream.talk.lasting)

    def _wake(self) -> None:
        self._changes.notify()
        if self._turn:
            self._turn.wake()

    def _on_read(self) -> None:
        self._changes.notify()
        if self._turn:
            self._turn.read()

    def _close_turn(self, outcome: str) -> None:
        if (turn := self._turn) is None:
            return
        self._turn = None
        turn.close(outcome)
        self._capped |= self._stream.capped
        self._stream.capped = False
        self._underrun_s = max(self._underrun_s, turn.playback.underrun_s)
        if self._first_audio_s is None:
            self._first_audio_s = turn.playback.first_audio_s

    def _record(self, ending: Finished | LegatoError) -> None:
        outcome = count_request(ending, self._stream.options.caller.identity.name)
        logger.log(
            logging.WARNING if outcome == "error" else logging.INFO,
            "request %s %s: audio %.2f s, first audio %s, underrun %.3f s, turns %d%s",
            self.request_id,
            outcome,
            self._outbox.total_s,
            "none" if self._first_audio_s is None else f"{self._first_audio_s:.3f} s",
            self._underrun_s,
            self._stream.turns,
            f" ({ending})" if isinstance(ending, LegatoError) else "",
        )


def count_request(ending: Finished | LegatoError, key_name: str) -> str:
    """Count a request by how it ended, and return that outcome."""
    if isinstance(ending, Finished):
        outcome = ending.outcome.value
    elif isinstance(ending, OverloadedError):
        outcome = "refused"
        metrics.REFUSALS.labels(ending.reason if isinstance(ending, RefusedError) else "memory").inc()
    else:
        by_caller = isinstance(ending, AuthenticationError | InvalidRequestError | NotFoundError)
        outcome = "invalid" if by_caller and not isinstance(ending, DanglingAliasError) else "error"
    metrics.REQUESTS.labels(outcome).inc()
    metrics.KEY_REQUESTS.labels(key_name, outcome).inc()
    return outcome
