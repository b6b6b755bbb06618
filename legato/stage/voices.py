"""Further voices that are models of their own, loaded for as long as some gateway asks for them."""

import dataclasses
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping

from legato.contract.settings import StageSettings
from legato.stage.role import Role
from legato.transport import wire
from legato.v1 import stages_pb2 as pb

logger = logging.getLogger(__name__)


class VoiceModels:
    def __init__(self, settings: StageSettings, load: Callable[[StageSettings], Awaitable[Role]]) -> None:
        self._settings, self._load = settings, load
        self.roles: dict[str, Role] = {}
        self._asked_for: dict[str, set[str]] = {}

    async def provide(self, gateway_id: str, voices: Mapping[str, pb.VoiceModel]) -> None:
        self._asked_for[gateway_id] = set(voices)
        for model_id, voice in voices.items():
            if model_id not in self.roles:
                logger.info("loading %s", voice.model)
                options = wire.unpack_json(voice.options_json)
                self.roles[model_id] = await self._load(
                    dataclasses.replace(self._settings, model=voice.model, options=options)
                )

    def unwanted(self, gateway_ids: Collection[str]) -> set[str]:
        """By those gateways, which are all that are left."""
        self._asked_for = {name: ids for name, ids in self._asked_for.items() if name in gateway_ids}
        return set(self.roles).difference(*self._asked_for.values())
