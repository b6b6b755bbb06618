"""Starts utterances within the gateway's limits, and drains them when it stops."""

import asyncio
import contextlib
from collections import Counter
from collections.abc import Callable, Sequence

from legato.deploy.plan import Plan
from legato.errors import LegatoError, UnavailableError
from legato_gateway import metrics
from legato_gateway.fleet.notifier import Notifier
from legato_gateway.keys import ApiKeys
from legato_gateway.request import RefusedError, SpeechOptions, StoppingError
from legato_gateway.session.admission import RETRY_AFTER_S, Admission
from legato_gateway.session.history import SessionHistory
from legato_gateway.session.inbox import Inbox
from legato_gateway.session.target import Target
from legato_gateway.session.utterance import Utterance


class Dispatcher:
    """What all of a gateway's sessions share: the running utterances, and the count of open streams.

    An open stream, as `max_open_streams` and a key's `max_streams` count them, is one `SessionHistory`.
    """

    def __init__(self, plan: Plan, keys: ApiKeys, route: Callable[[SpeechOptions], Sequence[Target]]) -> None:
        """`route` gives the targets that can speak a request, best first, or raises."""
        self.plan = plan
        self.draining = asyncio.Event()
        self._keys, self._route = keys, route
        self._running: dict[Utterance, Sequence[Target]] = {}
        self._closings = Notifier()
        self._key_names: dict[SessionHistory, str] = {}
        self._streams_by_key: Counter[str] = Counter()
        self._admissions: dict[SessionHistory, set[Admission]] = {}
        metrics.OPEN_STREAMS.set_function(lambda: len(self._running))

    def start(
        self, utterance: Utterance, history: SessionHistory, sessions_history: SessionHistory | None = None
    ) -> None:
        """Start the utterance, or raise. A refusal here has read no text and asked no stage.

        `sessions_history` is that of its socket, if the utterance may have one of its own.
        """
        identity = self._keys.confirm(utterance.options.caller.identity)
        if self.draining.is_set():
            raise StoppingError
        targets = self._route(utterance.options)
        first_choice, session = targets[0], sessions_history or history
        if session.admitted:  # a session keeps the voice that it began with
            targets = targets[-1:] if session.overflowed else targets[:1]
        if not history.admitted:  # a later turn waits for a replica that is being restarted
            reasons = [target.admission.fleet.why_unready(target.model.id) for target in targets]
            if all(reasons):
                raise UnavailableError(str(reasons[0]), retry_after_s=RETRY_AFTER_S)
            targets = [target for target, reason in zip(targets, reasons, strict=True) if not reason]
        self.open_stream(history, identity.name)
        self._move_history(history, {target.admission for target in targets})
        for target in targets:
            target.admission.fleet.models.hold(target.model.id)
        self._running[utterance] = targets
        utterance.start(first_choice, targets, history, self._keys)

    async def check(self, options: SpeechOptions) -> None:
        """Raise if these options could not be spoken whatever the load. That counts as a request."""
        try:
            target = self._route(options)[0]
            if not target.admission.fleet.why_unready(target.model.id):  # or else it may yet overflow
                await target.voices.resolve(
                    target.options, target.model.capabilities, is_model=bool(target.model.id)
                )
        except LegatoError as error:
            Utterance(options, Inbox(0)).fail(error)
            raise

    def restart(self, utterance: Utterance) -> Utterance:
        """Cancel a running utterance, and return the one that follows it on the same target."""
        following = utterance.restart()
        self._running[following] = self._running.pop(utterance)
        return following

    def close(self, utterance: Utterance) -> None:
        if utterance.ending is None:
            utterance.cancel()
        for target in self._running.pop(utterance, ()):
            target.admission.fleet.models.release(target.model.id)
            self._closings.notify()

    def open_stream(self, history: SessionHistory, key_name: str) -> None:
        """Count the session as an open stream, unless it is one already. Raise if a limit forbids it."""
        if history in self._key_names:
            return
        if len(self._key_names) >= (limit := self.plan.limits.max_open_streams):
            message = f"the server has its limit of {limit} streams open"
            raise RefusedError(message, reason="open_streams", retry_after_s=RETRY_AFTER_S)
        key = self.plan.api_keys.get(key_name)
        if key and key.max_streams and self._streams_by_key[key_name] >= key.max_streams:
            message = f"this key has its limit of {key.max_streams} streams open"
            raise RefusedError(message, reason="key_streams", retry_after_s=RETRY_AFTER_S)
        self._key_names[history] = key_name
        self._streams_by_key[key_name] += 1

    def close_stream(self, history: SessionHistory) -> None:
        if history in self._key_names:
            self._streams_by_key[self._key_names.pop(history)] -= 1
        self._move_history(history, set())

    async def drain(self) -> None:
        """Refuse new utterances, and give the running ones `drain_timeout_s` to finish."""
        self.draining.set()
        for hurried in (False, True):
            for utterance in self._running:
                utterance.notice_drain(hurried)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.plan.limits.drain_timeout_s / 2):
                    await self._closings.until(lambda: not self._running)
        for utterance in self._running:
            if utterance.ending is None:
                utterance.fail(UnavailableError("the server stopped before the stream had finished"))

    def _move_history(self, history: SessionHistory, admissions: set[Admission]) -> None:
        """Free the room that any other model keeps for the session."""
        for admission in self._admissions.pop(history, set()) - admissions:
            admission.ledger.unreserve(history)
        if admissions:
            self._admissions[history] = admissions
