"""Both stages' replicas, kept configured and warm as they come and go."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from legato.contract.capabilities import Capabilities
from legato.contract.frames import FrameSpec
from legato.deploy.plan import Plan
from legato.errors import LegatoError, UnavailableError
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_gateway.fleet.notifier import Notifier
from legato_gateway.fleet.pool import Pool
from legato_gateway.fleet.replica import TICK_S, Replica, State

logger = logging.getLogger(__name__)

_RETRY_S = 1.0
_RETRY_BROKEN_S = 15.0


@dataclass(frozen=True)
class ModelInfo:
    spec: FrameSpec
    capabilities: Capabilities


class Fleet:
    def __init__(
        self, plan: Plan, talkers: Sequence[str], code2wavs: Sequence[str], token: str | None
    ) -> None:
        self._changes = Notifier()
        self.talkers = Pool("talker", talkers, token, self._changes)
        self.code2wavs = Pool("code2wav", code2wavs, token, self._changes)
        self.model: ModelInfo | None = None
        """Known from when speech could first be made."""
        self.talker_rows = plan.talker.settings.max_num_seqs
        self._plans = {"talker": plan.talker, "code2wav": plan.code2wav}
        self._timing = asyncio.Lock()
        self._setting_up: dict[Replica, asyncio.Task[None]] = {}
        self._places: dict[Replica, int] = {}
        self._spec: pb.FrameSpec | None = None
        self._capabilities: pb.Capabilities | None = None
        self._sample: pb.Sample | None = None

    @property
    def unready_reason(self) -> str | None:
        # Each stage's warm-up waits for the other, so the one that is missing altogether is the cause.
        pools = sorted(
            (self.talkers, self.code2wavs), key=lambda pool: any(not r.error for r in pool.replicas)
        )
        return pools[0].unready_reason or pools[1].unready_reason

    async def until(self, condition: Callable[[], object]) -> None:
        await self._changes.until(condition)

    async def run(self) -> None:
        """Runs until cancelled. Raises if the deployment cannot start, as when its model is missing."""
        pools = (self.talkers, self.code2wavs)
        try:
            async with asyncio.TaskGroup() as tasks:
                for pool in pools:
                    tasks.create_task(pool.discover())
                while True:
                    for pool, other in (pools, pools[::-1]):
                        pool.tick(other)
                        for replica in pool.replicas:
                            self._tend(replica, pool, tasks)
                    await asyncio.sleep(TICK_S)
        except* LegatoError as group:
            raise group.exceptions[0] from None
        finally:
            for replica in (*self.talkers.replicas, *self.code2wavs.replicas):
                await replica.close()

    def _tend(self, replica: Replica, pool: Pool, tasks: asyncio.TaskGroup) -> None:
        if replica.error and not replica.error.retryable and self.model is None:
            raise type(replica.error)(f"{replica}: {replica.error}")
        if replica.state is State.LOADING and replica not in self._setting_up:
            task = self._setting_up[replica] = tasks.create_task(self._set_up(replica, pool))
            task.add_done_callback(lambda _: self._setting_up.pop(replica))

    async def _set_up(self, replica: Replica, pool: Pool) -> None:
        try:
            configuration_id = await self._configure(replica, pool)
            await self._warm_up(replica)
        except LegatoError as error:
            if not error.retryable and self.model is None:
                raise
            logger.warning("could not set up %s: %s", replica, error)
            await asyncio.sleep(_RETRY_S if error.retryable else _RETRY_BROKEN_S)
            return
        replica.configuration_id = configuration_id
        if self._spec is not None and self._capabilities is not None and pool is self.code2wavs:
            self.model = ModelInfo(
                wire.unpack_record(self._spec, FrameSpec),
                wire.unpack_record(self._capabilities, Capabilities),
            )
        logger.info("%s is ready", replica)
        self._changes.notify()
        await asyncio.sleep(3 * TICK_S)  # for a heartbeat to say so too

    async def _configure(self, replica: Replica, pool: Pool) -> str:
        plan = self._plans[replica.stage]
        request = pb.ConfigureRequest(
            stage=replica.stage,
            settings=wire.pack_settings(plan.for_replica(self._place(replica, pool))),
            planned_devices=plan.devices,
        )
        response: pb.ConfigureResponse = await replica.call(replica.stage_stub.Configure, request)
        if response.HasField("spec"):
            self._spec = response.spec
        else:
            self._capabilities = response.capabilities
            self.talker_rows = response.max_num_seqs or self.talker_rows
        self._changes.notify()
        return response.configuration_id

    async def _warm_up(self, replica: Replica) -> None:
        is_talker = replica.stage == "talker"
        await self.until(lambda: replica.error or (self._spec if is_talker else self._sample) is not None)
        if replica.error:
            raise UnavailableError(replica.error.message)
        request = pb.WarmUpRequest(spec=self._spec) if is_talker else pb.WarmUpRequest(sample=self._sample)
        async with self._timing:  # replicas timed together on one device would both look slow
            response: pb.WarmUpResponse = await replica.call(replica.stage_stub.WarmUp, request)
        if is_talker:
            self._sample = response.sample

    def _place(self, replica: Replica, pool: Pool) -> int:
        """The replica's number, which picks its device. A new one gets the lowest that is free."""
        everyone = {*self.talkers.replicas, *self.code2wavs.replicas}
        self._places = {other: place for other, place in self._places.items() if other in everyone}
        for other in pool.replicas:  # in the order given, whichever of them answered first
            taken = {self._places.get(peer) for peer in pool.replicas}
            self._places.setdefault(other, min(set(range(len(taken) + 1)) - taken))
        return self._places.get(replica, 0)
