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
from legato_gateway import metrics
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.fleet.models import ModelInfo
from legato_gateway.fleet.notifier import Notifier
from legato_gateway.options import check_options, stated_language
from legato_gateway.request import RefusedError, SpeechOptions
from legato_gateway.stream.admission import RETRY_AFTER_S, Admission
from legato_gateway.stream.inbox import Inbox
from legato_gateway.stream.outbox import Outbox
from legato_gateway.stream.records import open_turn_log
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
    def __init__(self, plan: Plan, fleet: Fleet, turn_log: str | None = None) -> None:
        if turn_log:
            open_turn_log(turn_log)
        self.store = VoiceStore(plan.voices_dir or default_voices_dir(), plan.limits.max_voices)
        self._fleet = fleet
        self._voices = Voices(plan, fleet, self.store)
        self._admission = Admission(plan, fleet)
        self._reloading = asyncio.Lock()
        self._adopt(plan)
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
        model = self._fleet.model
        if not self.plan.voices:
            return model
        voices = (*model.capabilities.voices, *self.plan.voices)
        return dataclasses.replace(model, capabilities=dataclasses.replace(model.capabilities, voices=voices))

    def model_of(self, voice: str) -> ModelInfo:
        """A further voice is a model of its own, with its own language and sample rate."""
        model, name = self.model, self._voices.further_voice(voice)
        return self._fleet.voice(name) if name else self._fleet.model or model

    def language_of(self, voice: str) -> str:
        """Empty if it speaks several."""
        return self.model_of(voice).capabilities.language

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

    async def reload(self, plan: Plan) -> None:
        """For streams that open from now on. Raises, and changes nothing, if a new voice cannot be loaded."""
        async with self._reloading:
            await self._fleet.replace_voices(plan.voices)
            self._adopt(plan)

    async def drain(self) -> None:
        """Refuse new streams, and end open ones between turns, and give running turns a while to finish."""
        self.draining.set()
        for hurried in (False, True):
            for speech in self._speeches:
                speech.notice_drain(hurried)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(self.plan.limits.drain_timeout_s / 2):
                    await self._closings.until(lambda: not self._speeches)
        for speech in self._speeches:
            speech.stop(UnavailableError("the server stopped before the stream had finished"))

    @contextlib.asynccontextmanager
    async def _open(self, options: SpeechOptions, standing: Standing) -> AsyncIterator[Speech]:
        try:
            stream = self._stream(options, standing)
        except LegatoError as error:
            count_request(error, options.caller.key_name)
            raise
        speech = Speech(stream, self._admission, self._voices, self.draining)
        standing.listens, standing.model_id = not options.whole_file, stream.model.id
        standing.key_name = options.caller.key_name
        self._fleet.models.hold(stream.model.id)
        self._speeches.add(speech)
        self._admission.clients.add(standing)
        try:
            yield speech
        finally:
            speech.cancel()
            self._speeches.discard(speech)
            self._fleet.models.release(stream.model.id)
            if not (standing.lasting and standing.share):
                self._admission.clients.discard(standing)
            self._closings.notify()

    def _adopt(self, plan: Plan) -> None:
        self.plan = self._voices.plan = self._admission.plan = plan
        self.store.max_voices = plan.limits.max_voices
        for name in ("", *plan.api_keys):
            metrics.add_key(name)

    def _check_room(self, key_name: str) -> None:
        clients, key = self._admission.clients, self.plan.api_keys.get(key_name)
        if len(clients) >= (limit := self.plan.limits.max_open_streams):
            message = f"the server has its limit of {limit} streams open"
            raise RefusedError(message, reason="open_streams", retry_after_s=RETRY_AFTER_S)
        if (
            key
            and key.max_streams
            and sum(client.key_name == key_name for client in clients) >= key.max_streams
        ):
            message = f"this key has its limit of {key.max_streams} streams open"
            raise RefusedError(message, reason="key_streams", retry_after_s=RETRY_AFTER_S)

    def _stream(self, options: SpeechOptions, standing: Standing) -> StreamState:
        limits, model = self.plan.limits, self.model_of(options.voice)
        check_options(options, model.capabilities, self.plan)
        # A later turn waits for a replica that is being restarted.
        if (reason := self.unready_reason) and (self.draining.is_set() or not standing.share):
            raise UnavailableError(reason, retry_after_s=RETRY_AFTER_S)
        if not standing.share:
            self._check_room(options.caller.key_name)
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
            inbox=Inbox(limits.max_text_chars),
            outbox=Outbox(model.spec.sample_rate),
        )
