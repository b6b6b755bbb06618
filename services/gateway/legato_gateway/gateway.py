"""The streaming core that every front door is an adapter over."""

import asyncio
import contextlib
import dataclasses
import os
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any

from legato.deploy.plan import Plan
from legato.errors import ConfigurationError, LegatoError, UnavailableError
from legato_gateway import metrics
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.fleet.models import ModelInfo
from legato_gateway.fleet.notifier import Notifier
from legato_gateway.keys import ApiKeys
from legato_gateway.options import check_options, stated_language
from legato_gateway.request import Identity, RefusedError, SpeechOptions
from legato_gateway.session.admission import RETRY_AFTER_S, Admission
from legato_gateway.session.inbox import Inbox
from legato_gateway.session.outbox import Outbox
from legato_gateway.session.records import open_turn_log
from legato_gateway.session.state import StreamState
from legato_gateway.session.talk import Talk
from legato_gateway.session.utterance import Utterance, count_request
from legato_gateway.voices.file import StoredVoice
from legato_gateway.voices.library import VoiceLibrary
from legato_gateway.voices.naming import VoiceNames
from legato_gateway.voices.resolver import Voices
from legato_gateway.voices.store import VoiceStore


def default_voices_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "legato/voices"


@dataclasses.dataclass(frozen=True)
class Conversation:
    """A socket's requests, each with its own options and ending. To admission they are one stream's turns."""

    open: Callable[[SpeechOptions], AbstractAsyncContextManager[Utterance]]
    """One at a time. Leaving the block early interrupts it."""


class Gateway:
    def __init__(
        self, plan: Plan, fleet: Fleet, turn_log: str | None = None, unnamed_keys: Iterable[str] = ()
    ) -> None:
        if turn_log:
            open_turn_log(turn_log)
        self.keys = ApiKeys(plan.api_keys, unnamed_keys)
        self._store = VoiceStore(plan.voices_dir or default_voices_dir(), plan.limits.max_voices)
        self._library = VoiceLibrary(self._store)
        self._fleet = fleet
        self._voices = Voices(plan, fleet, self._library)
        self._admission = Admission(plan, fleet)
        self._reloading = asyncio.Lock()
        self._adopt(plan)
        self._speeches: set[Utterance] = set()
        self._clients: set[Talk] = set()
        self._closings = Notifier()
        self.draining = asyncio.Event()
        metrics.QUEUED_FILES.set_function(lambda: self._admission.queued_files)
        metrics.WAITING_TURNS.set_function(lambda: self._admission.waiting_turns)
        metrics.RUNNING_TURNS.set_function(lambda: self._admission.running_turns)
        metrics.OPEN_STREAMS.set_function(lambda: len(self._speeches))

    @property
    def unready_reason(self) -> str | None:
        return "the server is stopping" if self.draining.is_set() else self._fleet.unready_reason

    @property
    def model(self) -> ModelInfo:
        model = self._main_model
        if not self.plan.voices:
            return model
        voices = (*model.capabilities.voices, *self.plan.voices)
        return dataclasses.replace(model, capabilities=dataclasses.replace(model.capabilities, voices=voices))

    def model_of(self, voice: str) -> ModelInfo:
        """A further voice is a model of its own, with its own language and sample rate."""
        name = self._names(self.plan).further_voice(voice)
        return self._fleet.voice(name) if name else self._main_model

    def language_of(self, voice: str) -> str:
        """Empty if it speaks several."""
        return self.model_of(voice).capabilities.language

    async def stored_voices(self, who: Identity) -> list[StoredVoice]:
        return await asyncio.to_thread(self._library.visible_to, self.keys.confirm(who))

    async def add_voice(
        self,
        who: Identity,
        name: str,
        *,
        replace: bool,
        shared: bool,
        audio: bytes,
        transcript: str,
        speaker_embedding: Sequence[float] = (),
        **details: Any,
    ) -> StoredVoice:
        """Store a voice, once the model has shown that it can use it."""
        self._names(self.plan).check_storable(name)
        asked = {"replace": replace, "shared": shared}
        # Trying a voice out takes seconds, so the caller's rights are checked both before and after.
        await asyncio.to_thread(self._library.check_add, self.keys.confirm(who), name, **asked)
        duration_s = await self._voices.try_out(self.model.capabilities, audio, transcript, speaker_embedding)
        details |= {"audio": audio, "transcript": transcript, "speaker_embedding": speaker_embedding}
        return await asyncio.to_thread(
            self._library.add, self.keys.confirm(who), name, duration_s=duration_s, **asked, **details
        )

    async def delete_voice(self, who: Identity, name: str) -> None:
        await asyncio.to_thread(self._library.delete, self.keys.confirm(who), name)

    async def check_voice_names(self) -> None:
        """Check `default_voice` and `voice_aliases`, once the model has loaded and its voices are known."""
        await self._names(self.plan).check_plan()

    def open(self, options: SpeechOptions) -> AbstractAsyncContextManager[Utterance]:
        return self._open(options, Talk(lasting=False))

    @contextlib.asynccontextmanager
    async def conversation(self) -> AsyncIterator[Conversation]:
        session = Talk(lasting=True)
        try:
            yield Conversation(lambda options: self._open(options, session))
        finally:
            session.lasting = False
            self._forget(session)

    async def reload(self, plan: Plan) -> None:
        """For streams that open from now on. It changes nothing if it raises."""
        async with self._reloading:
            if self.keys.required and self.keys.would_be_open(plan.api_keys):
                raise ConfigurationError(
                    "removing the last of api_keys would let everyone in, so needs a restart"
                )
            if self._fleet.model:
                await self._names(plan).check_plan()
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
    async def _open(self, options: SpeechOptions, session: Talk) -> AsyncIterator[Utterance]:
        try:
            stream = self._stream(options, session)
        except LegatoError as error:
            count_request(error, options.caller.identity.name)
            raise
        speech = Utterance(stream, self._admission, self._voices, self.keys, self.draining)
        session.listens, session.model_id = not options.whole_file, stream.model.id
        session.key_name = options.caller.identity.name
        self._fleet.models.hold(stream.model.id)
        self._speeches.add(speech)
        self._clients.add(session)
        try:
            yield speech
        finally:
            speech.cancel()
            self._speeches.discard(speech)
            self._fleet.models.release(stream.model.id)
            if not (session.lasting and session.share):
                self._forget(session)
            self._closings.notify()

    @property
    def _main_model(self) -> ModelInfo:
        if self._fleet.model is None:
            raise UnavailableError(
                self.unready_reason or "the server is starting", retry_after_s=RETRY_AFTER_S
            )
        return self._fleet.model

    def _forget(self, talk: Talk) -> None:
        self._clients.discard(talk)
        self._admission.unreserve(talk)

    def _names(self, plan: Plan) -> VoiceNames:
        return VoiceNames(plan, self._main_model.capabilities, self._library)

    def _adopt(self, plan: Plan) -> None:
        self.plan = self._voices.plan = self._admission.plan = plan
        self.keys.replace(plan.api_keys)
        self._store.max_voices = plan.limits.max_voices
        for name in ("", *plan.api_keys):
            metrics.add_key(name)

    def _check_room(self, key_name: str) -> None:
        clients, key = self._clients, self.plan.api_keys.get(key_name)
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

    def _stream(self, options: SpeechOptions, session: Talk) -> StreamState:
        self.keys.confirm(options.caller.identity)
        limits, model = self.plan.limits, self.model_of(options.voice)
        check_options(options, model.capabilities, self.plan)
        # A later turn waits for a replica that is being restarted.
        if (reason := self.unready_reason) and (self.draining.is_set() or not session.share):
            raise UnavailableError(reason, retry_after_s=RETRY_AFTER_S)
        if not session.share:
            self._check_room(options.caller.identity.name)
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
            talk=session,
            inbox=Inbox(limits.max_text_chars),
            outbox=Outbox(model.spec.sample_rate),
        )
