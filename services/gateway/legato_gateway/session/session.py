"""A client's call or socket, and the utterances on it. Every protocol is a translation onto these."""

import asyncio
import contextlib
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from typing import NoReturn, Self

from legato.errors import LegatoError, OverloadedError
from legato_gateway.idle import IdleTimer
from legato_gateway.request import Event, Identity, Interrupted, SpeechOptions, StoppingError
from legato_gateway.session.dispatcher import Dispatcher
from legato_gateway.session.history import SessionHistory
from legato_gateway.session.inbox import Inbox
from legato_gateway.session.utterance import Utterance

MAX_UTTERANCES = 64
"""The most that a session may have unfinished."""
_DRAIN_POLL_S = 0.02

Relay = Callable[[Utterance], Awaitable[None]]
"""Sends an utterance's events to the client, in the client's protocol."""


class Call:
    """A session that ends with its request, such as a gRPC call or an HTTP request.

    It is one open stream from its first utterance until it is closed. Iterating it gives the events of its
    utterance, and of each that follows after an interrupt.
    """

    utterance: Utterance
    """The latest."""

    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._history = SessionHistory(lasting=False)
        self._unanswered_interrupts = 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._dispatcher.close_stream(self._history)

    def reserve(self, identity: Identity) -> bool:
        """Become an open stream now, ahead of any utterance, if the limits have room for one."""
        try:
            self._dispatcher.open_stream(self._history, identity.name)
        except OverloadedError:
            return False
        return True

    @contextlib.contextmanager
    def speak(self, options: SpeechOptions) -> Iterator[Utterance]:
        """Start an utterance, or raise. Leaving the block cancels what is left of it."""
        self.utterance = Utterance(options, Inbox(self._dispatcher.plan.limits.max_text_chars))
        try:
            self._dispatcher.start(self.utterance, self._history)
        except LegatoError as error:
            self.utterance.fail(error)
            raise
        try:
            yield self.utterance
        finally:
            self._dispatcher.close(self.utterance)

    def interrupt(self) -> None:
        """Cancel the utterance and open the next. The event `Interrupted` comes between the two."""
        if not self.utterance.stopped:
            self.utterance = self._dispatcher.restart(self.utterance)
            self._unanswered_interrupts += 1

    async def __aiter__(self) -> AsyncIterator[Event]:
        while True:
            while self._unanswered_interrupts:
                self._unanswered_interrupts -= 1
                yield Interrupted()
            utterance = self.utterance
            async for event in utterance:
                if utterance is not self.utterance:
                    break
                yield event
            else:
                return


class _BlockLeftError(Exception):
    """Stops a session's tasks once the block that uses it has ended."""


class Session:
    """A socket, on which a client asks for one utterance after another.

    To admission they are one client's turns: once the first is admitted, no later one is refused for load.
    An utterance starts at its first text or flush, so a blank one costs nothing and is no error.
    """

    _tasks: asyncio.TaskGroup

    def __init__(self, dispatcher: Dispatcher) -> None:
        self.idle = IdleTimer(dispatcher.plan.limits.idle_timeout_s)
        """The socket notes its reads and writes here."""
        self._dispatcher = dispatcher
        self._history = SessionHistory(lasting=True)
        self._speaker: Utterance | None = None
        """The latest utterance that started on the session's own `SessionHistory`."""
        self._relays: dict[Utterance, asyncio.Task[None]] = {}
        """Of the unfinished utterances, oldest first."""
        self._failed: deque[Utterance] = deque(maxlen=MAX_UTTERANCES)
        """Those that failed before their text ended. The rest of the text must not open them again."""

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[Self]:
        """Leaving the block cancels every utterance.

        The block is ended by any error that a relay raises, by `TimedOutError` once the client is idle, and
        by `StoppingError` once the gateway is draining and nothing is being spoken.
        """
        try:
            async with asyncio.TaskGroup() as self._tasks:
                self._tasks.create_task(self._watch())
                yield self
                raise _BlockLeftError
        except ExceptionGroup as group:
            if not isinstance(first := group.exceptions[0], _BlockLeftError):
                raise first from None
        finally:
            self._dispatcher.close_stream(self._history)

    @property
    def full(self) -> bool:
        return len(self._relays) >= MAX_UTTERANCES

    @property
    def text_chars(self) -> int:
        """The text of all the unfinished utterances, as `max_text_chars` counts it."""
        return sum(utterance.text_chars for utterance in self._relays)

    def open(self, options: SpeechOptions, relay: Relay, *, concurrent: bool = False) -> Utterance:
        """Open an utterance. `relay` is called once it has started, or has ended without starting.

        It waits until the relay of the one before it has returned, unless it is `concurrent`. One that starts
        while another is speaking is admitted as a stream of its own, and may be refused.
        """
        limits = self._dispatcher.plan.limits
        utterance = Utterance(options, Inbox(limits.max_text_chars), on_socket=True)
        if self.full:
            error = OverloadedError(f"this socket has its limit of {MAX_UTTERANCES} utterances open")
            utterance.fail(error)
            if len(self._relays) >= 2 * MAX_UTTERANCES:  # the client is not reading its errors either
                raise error
        before = None if concurrent else next(reversed(self._relays.values()), None)
        self._relays[utterance] = self._tasks.create_task(self._relay(utterance, relay, before, concurrent))
        return utterance

    def find(self, context: str) -> Utterance | None:
        """The utterance that the client's context id names, while the client may still have text for it."""
        for utterance in reversed((*self._failed, *self._relays)):
            if utterance.options.caller.context == context:
                over = utterance.text_ended and (utterance.stopped or utterance.delivered)
                return None if over or utterance.cancelled else utterance
        return None

    async def cancel(self) -> None:
        """Cancel every unfinished utterance, and wait until their relays have returned."""
        for utterance in self._relays:
            utterance.cancel()
        await self.finish()

    def end_text(self) -> None:
        """No more text will come for any utterance."""
        for utterance in self._relays:
            utterance.end()

    async def finish(self) -> None:
        """Wait until every relay has returned."""
        if self._relays:
            await asyncio.wait(self._relays.values())

    async def wait_for_room(self) -> None:
        """For protocols that slow a client down, where others refuse an utterance beyond the limit."""
        if self.full:
            await asyncio.wait(self._relays.values(), return_when=asyncio.FIRST_COMPLETED)

    async def _relay(
        self, utterance: Utterance, relay: Relay, before: asyncio.Task[None] | None, concurrent: bool
    ) -> None:
        history = None
        try:
            if before:
                await asyncio.wait([before])
            if await utterance.needs_start():
                if self._dispatcher.draining.is_set() and not concurrent:
                    raise StoppingError
                history = self._start(utterance)
            await relay(utterance)
        finally:
            self._close(utterance, history)

    def _start(self, utterance: Utterance) -> SessionHistory:
        if self._speaker and self._speaker.ending is None:
            history = SessionHistory(lasting=False)
        else:
            history, self._speaker = self._history, utterance
        try:
            self._dispatcher.start(utterance, history, self._history)
        except LegatoError as error:
            utterance.fail(error)
        return history

    def _close(self, utterance: Utterance, history: SessionHistory | None) -> None:
        del self._relays[utterance]
        if utterance.cancelled and not self._speaking:
            self.idle.forget_audio()
        elif not (utterance.cancelled or utterance.text_ended):
            self._failed.append(utterance)
        self.idle.note_activity()
        self._dispatcher.close(utterance)
        # The session stays an open stream between its utterances only once it has been admitted.
        if history and (
            history is not self._history or (utterance is self._speaker and not history.admitted)
        ):
            self._dispatcher.close_stream(history)

    @property
    def _speaking(self) -> bool:
        return any(utterance.speaking for utterance in self._relays)

    async def _watch(self) -> NoReturn:
        draining = self._dispatcher.draining
        while not draining.is_set():
            if self._speaking:
                self.idle.note_activity()
            remaining_s = self.idle.check()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(draining.wait(), remaining_s)
        # An utterance is spoken whole or not begun, so a client that reconnects knows what to send again.
        while self._speaking:  # noqa: ASYNC110 - once in a process's life
            await asyncio.sleep(_DRAIN_POLL_S)
        raise StoppingError
