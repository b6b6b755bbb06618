"""What a voice's name means: an alias, a built-in voice, a stored one, or the default."""

import asyncio
import contextlib
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from legato.contract.capabilities import Capabilities
from legato.deploy.plan import Plan
from legato.deploy.voice_names import HOSTED_ID, means_default
from legato.errors import ConfigurationError, InvalidRequestError, NotFoundError
from legato_gateway.request import DanglingAliasError, Identity
from legato_gateway.voices.file import StoredVoice
from legato_gateway.voices.library import VoiceLibrary
from legato_gateway.voices.store import MAX_NAME_CHARS, check_voice_name

log = logging.getLogger(__name__)

_NAMES_SHOWN = 12


class NamedVoice(NamedTuple):
    """A voice that a model has. The empty name is the model's own default."""

    name: str
    owner: str | None = None
    """Set if it is a stored voice."""


@dataclass(frozen=True)
class VoiceNames:
    """The names of one model's voices."""

    plan: Plan
    model: Capabilities
    library: VoiceLibrary

    def unalias(self, asked: str) -> str:
        return self.plan.voice_aliases.get(asked.lower(), asked)

    def find(self, who: Identity, name: str) -> NamedVoice | None:
        """Return the built-in or stored voice of that very name."""
        if built_in := self._built_in(name):
            return NamedVoice(built_in)
        # Folding a name can make it three times as long.
        if self._stores_voices and 0 < len(name) <= 3 * MAX_NAME_CHARS and name != "default":
            owner = self.library.owner_of(who, name)
            return None if owner is None else NamedVoice(name, owner)
        return None

    def has(self, who: Identity, name: str) -> bool:
        """As `find`, but a name that this model rejects, such as a faulty blend, may be another model's."""
        with contextlib.suppress(InvalidRequestError, NotFoundError):
            return self.find(who, name) is not None
        return False

    def is_default(self, who: Identity, asked: str) -> bool:
        """Whether a request that asks for this name leaves the choice of voice to the server."""
        name = self.unalias(asked)
        return self._means_default(name) and not self.find(who, name) and not self._was_deleted(who, name)

    def identify(self, who: Identity, asked: str) -> NamedVoice | None:
        """Return the voice that a request means, if the model has it."""
        name = self.unalias(asked)
        if self.is_default(who, asked):
            name = self.plan.default_voice
            if name.lower() in ("", "default"):
                return NamedVoice("")
        if found := self.find(who, name):
            return found
        if self.model.open_voice_names and not self._means_default(name) and not HOSTED_ID.fullmatch(name):
            check_voice_name(name)
            return NamedVoice(name)
        return None

    async def look_up(self, who: Identity, asked: str) -> StoredVoice | str:
        """Return a stored voice, or the name of a built-in one. Raise if there is none.

        An error never says what an alias or `default_voice` stands for, which may be another key's voice.
        """
        if found := self.identify(who, asked):
            if found.owner is None:
                return found.name
            if stored := await self.library.read(found.name, found.owner):
                return stored
        if self.is_default(who, asked):
            raise ConfigurationError(
                "the server's default_voice names no voice that this caller has: store it, or name another",
                param="voice",
            )
        if asked.lower() in self.plan.voice_aliases:
            raise DanglingAliasError(
                f"unknown voice {asked!r}: it is an alias, and its voice is not stored", param="voice"
            )
        raise NotFoundError(await self._explain_unknown(who, asked), param="voice")

    def check_storable(self, name: str) -> None:
        check_voice_name(name)
        if name.casefold() in map(str.casefold, ("default", *self.model.voices, *self.plan.voices)):
            raise InvalidRequestError(f"'{name}' is the name of a built-in voice", param="name")

    def settings(self) -> dict[str, str]:
        """The keys of the plan that must name a voice, with their values."""
        named = {
            f"voice_aliases.{alias}": name
            for alias, name in self.plan.voice_aliases.items()
            if not self._means_default(name)
        }
        if self.plan.default_voice.lower() not in ("", "default"):
            named["default_voice"] = self.plan.default_voice
        return named

    def check_setting(self, key: str, name: str, others: "Sequence[VoiceNames]" = ()) -> None:
        """Raise if neither this model nor `others` has the voice, or only warn if it may be stored later."""
        models = (self, *others)
        try:
            if any(one.has(Identity(), name) or one.model.open_voice_names for one in models):
                return
            problem = "is no shared voice: requests for it will fail until it is stored"
        except ConfigurationError as error:
            problem = f"cannot be used: {error.message}"
        if not any(one._stores_voices for one in models):
            raise ConfigurationError(
                f"{key} is {name!r}, which names no voice; {self.plan.name} has: {self._listing([])}"
            )
        log.warning("%s is %r, which %s", key, name, problem)

    @property
    def _stores_voices(self) -> bool:
        return self.model.max_speaker_clips > 0

    def _means_default(self, name: str) -> bool:
        return means_default(name, stores_voices=self._stores_voices)

    def _was_deleted(self, who: Identity, name: str) -> bool:
        return self._stores_voices and name not in ("", "default") and self.library.was_deleted(who, name)

    def _built_in(self, name: str) -> str | None:
        further = (voice for voice in self.plan.voices if voice.casefold() == name.casefold())
        return next(further, None) or self.model.built_in_voice(name)

    async def _explain_unknown(self, who: Identity, name: str) -> str:
        stored = await asyncio.to_thread(self.library.visible_to, who) if self._stores_voices else []
        advice = ""
        if HOSTED_ID.fullmatch(name) or self._means_default(name):
            cause = (
                ": store a voice under that id"
                if HOSTED_ID.fullmatch(name)
                else ", which was deleted: store it again"
            )
            advice = f"{cause}, or alias it in the deploy file, as in `voice_aliases: {{{name}: default}}`"
        return f"unknown voice '{name[:100]}'{advice}; {self.plan.name} has: {self._listing(stored)}"

    def _listing(self, stored: list[StoredVoice]) -> str:
        known = ["default", *self.model.voices, *self.plan.voices, *(voice.name for voice in stored)]
        return ", ".join(known[:_NAMES_SHOWN]) + (", ..." if len(known) > _NAMES_SHOWN else "")
