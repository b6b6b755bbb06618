"""Further voices that are models of their own, loaded for as long as some gateway asks for them."""

import asyncio
import dataclasses
import logging
from collections.abc import Awaitable, Callable, Collection, Iterable
from concurrent.futures import Executor

from legato.contract.settings import StageSettings
from legato.stage.role import Role
from legato.transport import wire
from legato.transport.tasks import detach
from legato.v1 import stages_pb2 as pb

logger = logging.getLogger(__name__)

_HEAD_START_S = 2.0
"""Voices load one at a time, to leave the CPU to speech. A slow one holds up the next for only this long."""


class VoiceModels:
    """A replica's further voices. `load` must use a new thread each time, since a download may never end."""

    def __init__(
        self, settings: StageSettings, load: Callable[[StageSettings], Awaitable[Role]], closer: Executor
    ) -> None:
        self._settings, self._load, self._closer = settings, load, closer
        self._loads: dict[str, asyncio.Task[Role]] = {}
        self._queue = asyncio.Lock()
        self._asked_for: dict[str, set[str]] = {}

    def ask(self, gateway_id: str, model_ids: Iterable[str]) -> None:
        self._asked_for[gateway_id] = set(model_ids)

    def loaded(self, model_id: str) -> Role | None:
        task = self._loads.get(model_id)
        return task.result() if task and task.done() and not task.exception() else None

    async def provide(self, model_id: str, voice: pb.VoiceModel) -> Role:
        """Load a voice, or wait for the load that is under way. One that has failed is tried again."""
        task = self._loads.get(model_id)
        if task is None or (task.done() and task.exception()):
            task = self._loads[model_id] = detach(self._load_in_turn(voice))
        return await asyncio.shield(task)

    def unwanted(self, gateway_ids: Collection[str]) -> set[str]:
        """The voices that none of these gateways asks for. What other gateways asked for is forgotten."""
        self._asked_for = {name: ids for name, ids in self._asked_for.items() if name in gateway_ids}
        return set(self._loads).difference(*self._asked_for.values())

    def drop(self, model_id: str) -> None:
        """A voice that is still loading cannot be stopped, so it is shut down when it has loaded."""
        self._loads.pop(model_id).add_done_callback(
            lambda task: (
                task.cancelled() or task.exception() or self._closer.submit(task.result().model.shutdown)
            )
        )

    async def _load_in_turn(self, voice: pb.VoiceModel) -> Role:
        options = wire.unpack_json(voice.options_json)
        async with self._queue:
            logger.info("loading %s", voice.model)
            loading = asyncio.ensure_future(
                self._load(dataclasses.replace(self._settings, model=voice.model, options=options))
            )
            await asyncio.wait([loading], timeout=_HEAD_START_S)
        return await loading
