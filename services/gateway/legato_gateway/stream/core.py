"""The streaming core that every front door is an adapter over."""

import asyncio
import contextlib
import dataclasses
import os
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

from legato.deploy.plan import Plan
from legato.errors import LegatoError, UnavailableError
from legato.streaming.estimates import SpeakingRate
from legato_gateway import metrics
from legato_gateway.fleet.fleet import Fleet, ModelInfo
from legato_gateway.fleet.notifier import Notifier
from legato_gateway.options import check_options, stated_language
from legato_gateway.request import RefusedError, SpeechOptions
from legato_gateway.stream.admission import RETRY_AFTER_S, Admission
from legato_gateway.stream.inbox import Inbox
from legato_gateway.stream.outbox import Outbox
from legato_gateway.stream.speech import Speech, count_request
from legato_gateway.stream.standing import Standing
from legato_gateway.stream.state import StreamState
from legato_gateway.voices.resolver import Voices
from legato_gateway.voices.store import StoredVoice, VoiceStore


def default_voices_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "legato/voices"


@dataclasses.dataclass(frozen=True)
class Conversation:
    """A socket's requests, each with its own options and ending. To admission they are one stream's turns."""

    open: Callable[[SpeechOptions], AbstractAsyncContextManager[Speech]]
    """One at a time. Leaving the block early interrupts it."""


class Gateway:
    def __init__(self, plan: Plan, fleet: Fleet) -> None:
        self.plan = plan
        self.store = VoiceStore(plan.voices_dir or default_voices_dir(), plan.limits.max_voices)
        self._fleet = fleet
        self._voices = Voices(plan, fleet, self.store)
        self._admission = Admission(plan, fleet)
        self._rate = SpeakingRate()
        self._speeches: set[Speech] = set()
        self._closings = Notifier()
        self.draining = asyncio.Event()
        metrics.OPEN_STREAMS.set_function(lambda: len(self._speeches))

    @property
    def unready_reason(self) -> str | None:
        return "the server is stopping" if self.draining.is_set() else self._fleet.unready_reason

    @property
    def model(self) -> ModelInfo:
        if self._fleet.model is None:
            raise UnavailableError(
                self.unready_reason or "the server is starting", retry_after_s=RETRY_AFTER_S
            )
        return self._fleet.model

    def language_of(self, voice: str) -> str:
        """Empty if it speaks several."""
        return self.model.capabilities.language

    async def add_voice(self, name: str, **fields: Any) -> StoredVoice:
        return await self._voices.add(name, self.model.capabilities, **fields)

    def open(self, options: SpeechOptions) -> AbstractAsyncContextManager[Speech]:
        return self._open(options, Standing(lasting=False))

    @contextlib.asynccontextmanager
    async def conversation(self) -> AsyncIterator[Conversation]:
        standing = Standing(lasting=True)
        try:
            yield Conversation(lambda options: self._open(options, standing))
        finally:
            standing.lasting = False
            self._admission.clients.discard(standing)

    async def drain(self) -> None:
        """Refuse new streams, and give the running ones a while to finish."""
        self.draining.set()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(self.plan.limits.drain_timeout_s):
                await self._closings.until(lambda: not self._speeches)
        for speech in self._speeches:
            speech.stop(UnavailableError("the server stopped before the stream had finished"))

    @contextlib.asynccontextmanager
    async def _open(self, options: SpeechOptions, standing: Standing) -> AsyncIterator[Speech]:
        try:
            stream = self._stream(options, standing)
        except LegatoError as error:
            count_request(error)
            raise
        speech = Speech(stream, self._admission, self._voices)
        standing.listens = not options.whole_file
        self._speeches.add(speech)
        self._admission.clients.add(standing)
        try:
            yield speech
        finally:
            speech.cancel()
            self._speeches.discard(speech)
            if not (standing.lasting and standing.share):
                self._admission.clients.discard(standing)
            self._closings.notify()

    def _stream(self, options: SpeechOptions, standing: Standing) -> StreamState:
        limits, model = self.plan.limits, self.model
        check_options(options, model.capabilities, self.plan)
        # A later turn waits for a replica that is being restarted.
        if (reason := self.unready_reason) and (self.draining.is_set() or not standing.share):
            raise UnavailableError(reason, retry_after_s=RETRY_AFTER_S)
        if not standing.share and len(self._admission.clients) >= limits.max_open_streams:
            message = f"the server has its limit of {limits.max_open_streams} streams open"
            raise RefusedError(message, reason="open_streams", retry_after_s=RETRY_AFTER_S)
        seed = next(
            seed for seed in (options.seed, self.plan.default_seed, secrets.randbits(48)) if seed is not None
        )
        return StreamState(
            request_id=options.caller.request_id or secrets.token_hex(8),
            seed=seed,
            options=dataclasses.replace(
                options, language=stated_language(options.language, model.capabilities)
            ),
            plan=self.plan,
            model=model,
            standing=standing,
            rate=self._rate,
            inbox=Inbox(limits.max_text_chars),
            outbox=Outbox(model.spec.sample_rate),
        )
