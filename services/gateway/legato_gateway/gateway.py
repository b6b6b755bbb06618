"""The gateway's core, and the one interface to it that the API modules use."""

import asyncio
import contextlib
import dataclasses
import os
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path
from typing import Any

from legato.deploy.plan import Plan
from legato.errors import ConfigurationError, UnavailableError
from legato_gateway import metrics
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.fleet.models import ModelInfo
from legato_gateway.keys import ApiKeys
from legato_gateway.options import check_options, stated_language
from legato_gateway.request import Identity, SpeechOptions
from legato_gateway.session.admission import RETRY_AFTER_S, Admission
from legato_gateway.session.dispatcher import Dispatcher
from legato_gateway.session.records import open_turn_log
from legato_gateway.session.session import Call, Session
from legato_gateway.session.target import Target
from legato_gateway.session.utterance import Utterance
from legato_gateway.voices.file import SHARED, StoredVoice
from legato_gateway.voices.library import VoiceLibrary
from legato_gateway.voices.naming import VoiceNames
from legato_gateway.voices.resolver import Voices
from legato_gateway.voices.store import VoiceStore

__all__ = ["SHARED", "Call", "Gateway", "Session", "StoredVoice", "Utterance"]


def default_voices_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "legato/voices"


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
        self._dispatcher = Dispatcher(plan, self.keys, self._route)
        self.draining = self._dispatcher.draining
        self._adopt(plan)
        metrics.QUEUED_FILES.set_function(lambda: self._admission.queued_files)
        metrics.WAITING_TURNS.set_function(lambda: self._admission.waiting_turns)
        metrics.RUNNING_TURNS.set_function(lambda: self._admission.running_turns)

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

    @contextlib.asynccontextmanager
    async def open(self, options: SpeechOptions) -> AsyncIterator[Utterance]:
        """A call with one utterance. Leaving the block cancels what is left of it."""
        with self.call() as call, call.speak(options) as utterance:
            yield utterance

    def call(self) -> Call:
        return Call(self._dispatcher)

    def session(self) -> Session:
        return Session(self._dispatcher)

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
        await self._dispatcher.drain()

    @property
    def _main_model(self) -> ModelInfo:
        if self._fleet.model is None:
            raise UnavailableError(
                self.unready_reason or "the server is starting", retry_after_s=RETRY_AFTER_S
            )
        return self._fleet.model

    def _names(self, plan: Plan) -> VoiceNames:
        return VoiceNames(plan, self._main_model.capabilities, self._library)

    def _adopt(self, plan: Plan) -> None:
        self.plan = self._voices.plan = self._admission.plan = self._dispatcher.plan = plan
        self.keys.replace(plan.api_keys)
        self._store.max_voices = plan.limits.max_voices
        for name in ("", *plan.api_keys):
            metrics.add_key(name)

    def _route(self, options: SpeechOptions) -> list[Target]:
        model = self.model_of(options.voice)
        check_options(options, model.capabilities, self.plan)
        options = dataclasses.replace(options, language=stated_language(options.language, model.capabilities))
        return [Target(self.plan, model, options, self._admission, self._voices)]
