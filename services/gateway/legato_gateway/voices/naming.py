"""What a voice's name means: an alias, a built-in voice, a stored one, or the default."""

import asyncio
import logging
from dataclasses import dataclass

from legato.contract.capabilities import Capabilities
from legato.deploy.plan import Plan
from legato.deploy.voice_names import UUID, means_default
from legato.errors import ConfigurationError, InvalidRequestError, NotFoundError
from legato_gateway.request import DanglingAliasError, Identity
from legato_gateway.voices.file import StoredVoice
from legato_gateway.voices.library import VoiceLibrary
from legato_gateway.voices.store import check_voice_name

log = logging.getLogger(__name__)

_NAMES_SHOWN = 12


@dataclass(frozen=True)
class VoiceNames:
    plan: Plan
    model: Capabilities
    library: VoiceLibrary

    def further_voice(self, asked: str) -> str | None:
        """Return the one of the plan's `voices` that a request means, if it means one."""
        names = {name.casefold(): name for name in self.plan.voices}
        name = self.plan.voice_aliases.get(asked.lower(), asked)
        return names.get(name.casefold()) or (
            names.get(self.plan.default_voice.casefold()) if self._means_default(name) else None
        )

    async def look_up(self, who: Identity, asked: str) -> StoredVoice | str:
        """Return a stored voice, or the name of a built-in one. The empty name is the model's own default.

        An error never says what an alias or `default_voice` stands for, which may be another key's voice.
        """
        alias = self.plan.voice_aliases.get(asked.lower())
        name = asked if alias is None else alias
        if found := await self._find(who, name):
            return found
        if self._means_default(name):
            if self.plan.default_voice.lower() in ("", "default"):
                return ""
            if found := await self._find(who, self.plan.default_voice):
                return found
            raise ConfigurationError(
                "the server's default_voice names no voice that this caller has: store it, or name another",
                param="voice",
            )
        if alias is not None:
            raise DanglingAliasError(
                f"unknown voice {asked!r}: it is an alias, and its voice is not stored", param="voice"
            )
        raise NotFoundError(await self._explain_unknown(who, name), param="voice")

    def check_storable(self, name: str) -> None:
        check_voice_name(name)
        if name.casefold() == "default" or self._built_in(name):
            raise InvalidRequestError(f"'{name}' is the name of a built-in voice", param="name")

    async def check_plan(self) -> None:
        """Raise if `default_voice` or an alias names no voice, or only warn if it may be stored later."""
        targets = {
            f"voice_aliases.{alias}": name
            for alias, name in self.plan.voice_aliases.items()
            if not self._means_default(name)
        }
        if self.plan.default_voice.lower() not in ("", "default"):
            targets["default_voice"] = self.plan.default_voice
        for setting, name in targets.items():
            if not self._stores_voices:
                if not self._built_in(name):
                    raise ConfigurationError(
                        f"{setting} is {name!r}, which names no voice; this model has: {self._listing([])}"
                    )
                continue
            try:
                if not await self._find(Identity(), name):
                    log.warning(
                        "%s is %r, which is no shared voice: requests for it will fail until it is stored",
                        setting,
                        name,
                    )
            except (
                ConfigurationError,
                InvalidRequestError,
            ) as error:  # a damaged file, or an impossible name
                log.warning("%s is %r, which cannot be used: %s", setting, name, error.message)

    @property
    def _stores_voices(self) -> bool:
        return self.model.max_speaker_clips > 0

    def _means_default(self, name: str) -> bool:
        return means_default(name, stores_voices=self._stores_voices)

    def _built_in(self, name: str) -> str | None:
        voices = (*self.model.voices, *self.plan.voices)
        return next((voice for voice in voices if voice.casefold() == name.casefold()), None)

    async def _find(self, who: Identity, name: str) -> StoredVoice | str | None:
        if built_in := self._built_in(name):
            return built_in
        if name and self._stores_voices and (stored := await asyncio.to_thread(self.library.find, who, name)):
            return stored
        if self.model.open_voice_names and not self._means_default(name) and not UUID.fullmatch(name):
            check_voice_name(name)
            return name
        return None

    async def _explain_unknown(self, who: Identity, name: str) -> str:
        stored = await asyncio.to_thread(self.library.visible_to, who) if self._stores_voices else []
        advice = ""
        if UUID.fullmatch(name):
            advice = (
                ": store a voice under that id, or alias it in the deploy file, "
                f"as in `voice_aliases: {{{name}: default}}`"
            )
        return f"unknown voice '{name[:100]}'{advice}; this server has: {self._listing(stored)}"

    def _listing(self, stored: list[StoredVoice]) -> str:
        known = ["default", *self.model.voices, *self.plan.voices, *(voice.name for voice in stored)]
        return ", ".join(known[:_NAMES_SHOWN]) + (", ..." if len(known) > _NAMES_SHOWN else "")
