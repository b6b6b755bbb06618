"""A replica's life: blank, configured, warm, draining."""

import asyncio
import contextlib
import dataclasses
import hashlib
import logging
import os
import socket
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, TypeVar

from legato.cache import BoundedCache
from legato.contract.settings import StageSettings
from legato.contract.voices import Arrays
from legato.deploy.reload import changed_keys
from legato.errors import ConfigurationError, InvalidRequestError, LegatoError, UnavailableError
from legato.stage.loop import StepLoop
from legato.stage.metrics import StageMetrics
from legato.stage.role import Role
from legato.stage.threads import Threads, give_way
from legato.stage.turn import StageTurn
from legato.stage.voices import VoiceModels
from legato.streaming.forecast import Neighbour
from legato.streaming.policy import POLICIES
from legato.transport import wire
from legato.transport.exchange import Batches
from legato.transport.launch import StageLaunch
from legato.v1 import stages_pb2 as pb

logger = logging.getLogger(__name__)
Result = TypeVar("Result")

HEARTBEAT_S = 0.1
_VOICE_CACHE_BYTES = 256 << 20


class Replica:
    """One stage process. Gateways configure it and warm it up, and then its `StepLoop` serves their turns."""

    def __init__(self, role: type[Role], launch: StageLaunch) -> None:
        self.stage = role.stage
        self.draining = False
        self.failure: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Raises what broke the model. The process then ends, and is restarted."""
        self.voices: BoundedCache[Arrays] = BoundedCache(_VOICE_CACHE_BYTES)
        self._role_type, self._launch = role, launch
        self.threads = Threads()
        self._thread = self.threads.pool("model")
        self._side_thread = self.threads.pool("loading")  # so that turns keep running
        self._metrics = StageMetrics(self.stage)
        self._changing = asyncio.Lock()
        self._settings: StageSettings | None = None
        self._role: Role | None = None
        self._loop: StepLoop | None = None
        self._running: asyncio.Task[None] | None = None
        self._description = pb.ConfigureResponse()
        self._further: VoiceModels | None = None
        self._warm_ups: dict[str, pb.WarmUpResponse] = {}
        self._owners: set[str] = set()
        self._device_id = ""
        self._gateways: dict[Batches[pb.Reply], str] = {}  # each link's outgoing queue, and its gateway's id

    @property
    def streams(self) -> int:
        return 0 if self._loop is None else len(self._loop)

    async def configure(self, request: pb.ConfigureRequest, gateway_id: str) -> pb.ConfigureResponse:
        if request.stage != self.stage:
            raise ConfigurationError(f"this is a {self.stage} replica, not a {request.stage} one")
        settings = wire.unpack_settings(request.settings)
        if settings.scheduling not in POLICIES or settings.max_num_seqs < 1:
            raise InvalidRequestError(
                "the settings need a known `scheduling` and a `max_num_seqs` of 1 or more"
            )
        identity = (dataclasses.replace(settings, device="", env={}), sorted(settings.env.items()))
        configuration_id = hashlib.sha256(
            repr((identity, list(request.planned_devices))).encode()
        ).hexdigest()[:16]
        async with self._changing:
            if configuration_id != self._description.configuration_id:
                self._check_unclaimed(gateway_id, settings)
                await self.unload()
                await self._load(dataclasses.replace(settings, device=self._launch.device or settings.device))
                self._description.configuration_id = configuration_id
            self._owners = {gateway_id} | self._owners.intersection(self._gateways.values())
            further = self._further
            assert further is not None
            further.ask(gateway_id, request.voices)
            if not request.model_id:
                return self._description
        # Outside the lock, so that a slow download holds up nothing else.
        return (await further.provide(request.model_id, request.voices[request.model_id])).describe()

    async def warm_up(self, request: pb.WarmUpRequest) -> pb.WarmUpResponse:
        async with self._changing:
            if self._role is None or self._settings is None or self._further is None:
                raise UnavailableError("this replica is not configured")
            if (model_id := request.model_id) in self._warm_ups:
                return self._warm_ups[model_id]
            if not model_id:
                costs, response = await self._set_up("warm up", self._thread, self._role.warm_up, request)
                policy = POLICIES[self._settings.scheduling]
                on_gpu = self._settings.device != "cpu"
                self._loop = StepLoop(self._role, costs, policy, self._thread, self._metrics, on_gpu=on_gpu)
                self._running = asyncio.create_task(self._run(self._loop))
            elif self._loop is not None and (role := self._further.loaded(model_id)):
                costs, response = await self._set_up("warm up", self._side_thread, role.warm_up, request)
                self._loop.add_model(model_id, role, costs)
            else:
                raise UnavailableError("this replica has not loaded that voice")
            logger.info("ready: one turn runs at %.1fx real time", 1 / costs.per_audio_second(1))
            self._warm_ups[model_id] = response
            return response

    async def unload(self) -> None:
        role = self._role
        if self._further is not None:
            for model_id in self._further.unwanted(()):
                self._further.drop(model_id)
        if self._running is not None:
            self._running.cancel()
        self._role = self._further = self._loop = self._running = None
        self._description, self._warm_ups, self._owners = pb.ConfigureResponse(), {}, set()
        self.voices = BoundedCache(_VOICE_CACHE_BYTES)
        if role is not None:
            await asyncio.wrap_future(self._thread.submit(role.model.shutdown))

    @contextlib.contextmanager
    def connected(self, gateway_id: str, replies: Batches[pb.Reply]) -> Iterator[None]:
        """Lasts as long as that gateway's stream."""
        self._gateways[replies] = gateway_id
        try:
            yield
        finally:
            del self._gateways[replies]

    def announce_turn(self, turn: StageTurn) -> None:
        """Tell the other gateways of a new turn."""
        now = time.monotonic()
        for replies, gateway_id in self._gateways.items():
            if (
                gateway_id != turn.gateway_id
                and self._loop
                and (demand := self._loop.meter.demand(turn, now))
            ):
                replies.put(pb.Reply(other_turn=wire.pack_demand(demand, now)))

    def meet(self, neighbour: Neighbour | None) -> None:
        if self._loop is not None:
            self._loop.meter.neighbour = neighbour

    def status(self, gateway_id: str | None = None) -> pb.Status:
        self._unload_spare_voices()
        status = pb.Status(
            state=pb.REPLICA_STATE_STARTING,
            configuration_id=self._description.configuration_id,
            device_id=self._device_id,
        )
        if self._loop is not None:
            self._loop.meter.report(status, gateway_id, time.monotonic())
            status.state = pb.REPLICA_STATE_READY
        if self.draining:
            status.state = pb.REPLICA_STATE_DRAINING
        self._metrics.ready.set(status.state == pb.REPLICA_STATE_READY)
        self._metrics.streams.set(status.streams)
        self._metrics.load.set(status.load)
        self._metrics.cost.set(status.batched_cost)
        return status

    def serving(self, configuration_id: str) -> tuple[Role, StepLoop]:
        if self.draining:
            raise UnavailableError(f"this {self.stage} replica is stopping")
        if self._role is None or self._loop is None or configuration_id != self._description.configuration_id:
            raise UnavailableError(f"this {self.stage} replica is not ready with that configuration")
        return self._role, self._loop

    def _check_unclaimed(self, gateway_id: str, asked: StageSettings) -> None:
        """A replica belongs to the gateways that configured it, for as long as they are connected to it."""
        owners = self._owners.intersection(self._gateways.values()) - {gateway_id}
        if self._settings is not None and (owners or self.streams):
            keys = changed_keys(self._settings, dataclasses.replace(asked, device=self._settings.device))
            difference = ", ".join(keys) or "devices"
            raise UnavailableError(
                f"it is in use by another gateway whose deploy file differs in {difference}"
            )

    def _unload_spare_voices(self) -> None:
        """Unload the voices that no gateway wants, once their last turns have ended."""
        if self._further is None or self._loop is None or self._changing.locked():
            return
        for model_id in self._further.unwanted(self._owners):
            if self._loop.remove_model(model_id):
                self._warm_ups.pop(model_id, None)
                self._further.drop(model_id)

    async def _load(self, settings: StageSettings) -> None:
        logger.info("loading %s on %s", settings.model, settings.device)
        os.environ.update(settings.env)
        if settings.device == "cpu":
            self._thread.submit(give_way)
        self._role = await self._set_up(f"load {settings.model}", self._thread, self._role_type, settings)
        if self._launch.has_priority:
            self.threads.prioritise(settings.device)
        self._further = VoiceModels(
            settings,
            lambda voice: self._set_up(
                f"load {voice.model}", self.threads.pool("voice"), self._role_type, voice
            ),
            self._side_thread,
        )
        self._settings, self._description = settings, self._role.describe()
        self._device_id = _device_id(settings.device)

    async def _set_up(
        self, action: str, thread: Executor, function: Callable[[Any], Result], argument: Any
    ) -> Result:
        try:
            return await asyncio.wrap_future(thread.submit(function, argument))
        except ConfigurationError:
            raise
        except Exception as error:
            if not isinstance(error, LegatoError):
                logger.exception("could not %s", action)
            raise ConfigurationError(f"could not {action}: {error}") from error

    async def _run(self, loop: StepLoop) -> None:
        try:
            await loop.run()
        except Exception as error:
            self.failure.set_exception(error)


def _device_id(device: str) -> str:
    """The same for every process and container that computes on this device."""
    if device.startswith("cuda") and "torch" in sys.modules:
        index = int(device.partition(":")[2].partition(",")[0] or 0)
        return f"gpu-{sys.modules['torch'].cuda.get_device_properties(index).uuid}"
    boot_id = Path("/proc/sys/kernel/random/boot_id")
    return f"cpu-{boot_id.read_text().strip() if boot_id.exists() else socket.gethostname()}"
