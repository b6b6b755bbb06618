"""The gateway's core, and the one interface to it that the API modules use."""

import asyncio
import contextlib
import os
from collections.abc import AsyncIterator, Iterable, Sequence
from pathlib import Path
from typing import Any

from legato.contract.capabilities import Capabilities
from legato.deploy.plan import Plan
from legato.errors import ConfigurationError, LegatoError
from legato_gateway import metrics
from legato_gateway.deployment import Deployment
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.fleet.models import ModelInfo
from legato_gateway.keys import ApiKeys
from legato_gateway.request import Caller, Identity, SpeechOptions
from legato_gateway.router import OfferedVoice, Router
from legato_gateway.session.dispatcher import Dispatcher
from legato_gateway.session.records import open_turn_log
from legato_gateway.session.session import Call, Session
from legato_gateway.session.utterance import Utterance
from legato_gateway.voices.file import SHARED, StoredVoice
from legato_gateway.voices.library import VoiceLibrary
from legato_gateway.voices.naming import VoiceNames
from legato_gateway.voices.store import VoiceStore, fold_name

__all__ = ["SHARED", "Call", "Gateway", "OfferedVoice", "Session", "StoredVoice", "Utterance", "fold_name"]


def default_voices_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "legato/voices"


class Gateway:
    """The keys, the voice store, the sessions and the models of one gateway process.

    `fleets` are those of `plan.served`, in order. The caller runs them.
    """

    def __init__(
        self, plan: Plan, *fleets: Fleet, turn_log: str | None = None, unnamed_keys: Iterable[str] = ()
    ) -> None:
        if turn_log:
            open_turn_log(turn_log)
        self.keys = ApiKeys(plan.api_keys, unnamed_keys)
        self._store = VoiceStore(plan.voices_dir or default_voices_dir(), plan.limits.max_voices)
        self._library = VoiceLibrary(self._store)
        self._deployments = [
            Deployment(one, fleet, self._library) for one, fleet in zip(plan.served, fleets, strict=True)
        ]
        self._router = Router(plan, self._deployments)
        self._dispatcher = Dispatcher(plan, self.keys, self._router.route)
        self.draining = self._dispatcher.draining
        self._adopt(plan)
        metrics.watch([fleet.ledger for fleet in fleets])

    # Health.

    @property
    def unready_reason(self) -> str | None:
        """None while some model can speak."""
        if self.draining.is_set():
            return "the server is stopping"
        return self.awaited() if all(one.fleet.unready_reason for one in self._deployments) else None

    def pending(self) -> dict[str, str]:
        """Why each model that is down cannot speak, and likewise each `MODEL/VOICE` of the others."""
        reasons = {}
        for one in self._deployments:
            voices = {} if one.fleet.unready_reason else one.pending_voices
            reasons[one.name] = one.fleet.unready_reason
            reasons |= {
                f"{one.name}/{name}": one.fleet.why_unready(setup.id) for name, setup in voices.items()
            }
        return {name: reason for name, reason in reasons.items() if reason}

    def awaited(self) -> str:
        """`pending` as one line, which names the model only if there are several."""
        unnamed = None if self.plan.models else self.plan.name
        return "; ".join(why if name == unnamed else f"{name}: {why}" for name, why in self.pending().items())

    def pending_voices(self) -> dict[str, LegatoError | None]:
        """Each `MODEL/VOICE` that has not loaded, with its error if it cannot be."""
        return {
            f"{one.name}/{name}": setup.error if setup.error and not setup.error.retryable else None
            for one in self._deployments
            for name, setup in one.pending_voices.items()
        }

    # Models and voices. `model` is a name as a client wrote it. One that no model has stands for them all.

    def model_info(self, model: str = "") -> ModelInfo:
        """Of that model, or else of the first. Raises if it has not loaded."""
        return self._router.among(model)[0].model_of("")

    def capabilities_for(
        self, caller: Caller, model: str, voice: str, *, has_own_voice: bool
    ) -> Capabilities:
        """Those of the model that a request would choose, by which an API module reads the rest of it."""
        stand_in = SpeechOptions(model, voice=voice, speaker_embedding=(0.0,) * has_own_voice, caller=caller)
        return self._router.choose(stand_in)[0].model_of("").capabilities

    def built_in_voices(self, model: str = "") -> list[OfferedVoice]:
        """Raises if no model has loaded."""
        return self._router.built_in_voices(model)

    def cloning_model(self, model: str = "") -> OfferedVoice | None:
        """The model that speaks stored voices, if one does. The voice's name is empty."""
        one = self._router.cloning(model)
        return OfferedVoice("", one.name, one.capabilities) if one else None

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
        cloner = self._router.cloning() or self._deployments[0]
        capabilities = cloner.model_of("").capabilities
        for one in self._deployments:
            one.names.check_storable(name)
        asked = {"replace": replace, "shared": shared}
        # Trying a voice out takes seconds, so the caller's rights are checked both before and after.
        await asyncio.to_thread(self._library.check_add, self.keys.confirm(who), name, **asked)
        duration_s = await cloner.voices.try_out(capabilities, audio, transcript, speaker_embedding)
        details |= {"audio": audio, "transcript": transcript, "speaker_embedding": speaker_embedding}
        return await asyncio.to_thread(
            self._library.add, self.keys.confirm(who), name, duration_s=duration_s, **asked, **details
        )

    async def delete_voice(self, who: Identity, name: str) -> None:
        await asyncio.to_thread(self._library.delete, self.keys.confirm(who), name)

    def check_voice_names(self, plan: Plan) -> None:
        """Check that `default_voice`, `voice_aliases` and `overflow` name voices of the loaded models."""
        plans = {one.name: one for one in plan.served}
        loaded = {
            one.name: VoiceNames(plans[one.name], one.capabilities, self._library)
            for one in self._deployments
            if one.fleet.model
        }
        for name, names in loaded.items():
            others = [
                loaded.get(one.name) for one in names.plan.models
            ]  # the main file may name their voices
            for key, voice in names.settings().items() if all(others) else ():
                names.check_setting(key, voice, list(filter(None, others)))
            for asked, voice in (
                plan.overflow.voices.items() if plan.overflow and plan.overflow.to == name else ()
            ):
                if not names.is_default(Identity(), voice):
                    names.check_setting(f"overflow.voices.{asked}", names.unalias(voice))

    # Speech.

    @contextlib.asynccontextmanager
    async def open(self, options: SpeechOptions) -> AsyncIterator[Utterance]:
        """A call with one utterance. Leaving the block cancels what is left of it."""
        with self.call() as call, call.speak(options) as utterance:
            yield utterance

    async def check(self, options: SpeechOptions) -> None:
        """For sockets whose options are known at the handshake: raise if they can never be spoken."""
        await self._dispatcher.check(options)

    def call(self) -> Call:
        return Call(self._dispatcher)

    def session(self) -> Session:
        return Session(self._dispatcher)

    # Changes.

    def reload(self, plan: Plan) -> None:
        """Take a new deploy file, for utterances that start from now on. It changes nothing if it raises.

        It never waits: each new voice takes effect when it has loaded.
        """
        if self.keys.required and self.keys.would_be_open(plan.api_keys):
            raise ConfigurationError(
                "removing the last of api_keys would let everyone in, so needs a restart"
            )
        self.check_voice_names(plan)
        self._adopt(plan)

    async def drain(self) -> None:
        await self._dispatcher.drain()

    def _adopt(self, plan: Plan) -> None:
        self.plan = self._router.plan = self._dispatcher.plan = plan
        plans = {one.name: one for one in plan.served}
        for deployment in self._deployments:
            deployment.adopt(plans[deployment.name])
        self.keys.replace(plan.api_keys)
        self._store.max_voices = plan.limits.max_voices
        for name in ("", *plan.api_keys):
            metrics.add_key(name)
