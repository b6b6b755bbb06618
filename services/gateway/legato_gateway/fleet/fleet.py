"""The replicas of one model's two stages, kept configured and warm as they come and go."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence

from legato.deploy.plan import Plan
from legato.errors import LegatoError, UnavailableError
from legato.streaming.ledger import Ledger
from legato.streaming.policy import POLICIES
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_gateway.fleet.models import MAIN, ModelInfo, Models, ModelSetup
from legato_gateway.fleet.notifier import Notifier
from legato_gateway.fleet.pool import Pool
from legato_gateway.fleet.replica import TICK_S, Replica, State

logger = logging.getLogger(__name__)

_RETRY_S = 1.0
_RETRY_BROKEN_S = 15.0
_OWNERS_FIRST_S = 3.0
"""A restarted replica is blank. A gateway that it had refused leaves it to its owners for this long."""


class Fleet:
    """A pool of talkers and a pool of code2wavs. Each model is set up on each replica by a task of its own.

    Fleets that may share a device share `warm_up_locks`, which has a lock for each device.
    """

    def __init__(
        self,
        plan: Plan,
        talkers: Sequence[str],
        code2wavs: Sequence[str],
        token: str | None,
        warm_up_locks: Mapping[str, asyncio.Lock] | None = None,
    ) -> None:
        self._changes = Notifier()
        self.ledger = Ledger(checks_time=POLICIES[plan.code2wav.settings.scheduling].checks_time)
        self.talkers = Pool("talker", talkers, token, self.ledger, self._changes)
        self.code2wavs = Pool("code2wav", code2wavs, token, self.ledger, self._changes)
        self.pools = (self.talkers, self.code2wavs)
        self.models = Models()
        self.on_tick: Callable[[], None] = lambda: None
        self._plans = {"talker": plan.talker, "code2wav": plan.code2wav}
        self._warm_up_locks = defaultdict(asyncio.Lock) if warm_up_locks is None else warm_up_locks
        self._setting_up: dict[tuple[Replica, str], asyncio.Task[None]] = {}
        self._loading: dict[Replica, set[str]] = {}
        self._numbers: dict[Replica, int] = {}

    @property
    def model(self) -> ModelInfo | None:
        return self.models.setups[MAIN].info

    @property
    def unready_reason(self) -> str | None:
        # Each stage's warm-up waits for the other, so the one that is missing or refuses is the cause.
        pools = sorted(self.pools, key=lambda pool: pool.answers)
        return pools[0].unready_reason or pools[1].unready_reason

    def why_unready(self, model_id: str) -> str | None:
        """As `unready_reason`, but also if no replica of some stage has loaded that further voice."""
        reason, setup = self.unready_reason, self.models.setups[model_id]
        if reason or model_id == MAIN or (setup.info and self._is_warm(model_id)):
            return reason
        return (
            f"the voice could not be loaded: {setup.error}" if setup.error else "the voice is still loading"
        )

    @property
    def failure(self) -> LegatoError | None:
        """Why the model, or a voice, has never loaded, if only the operator can mend that."""
        for replica in () if self.model else (*self.talkers.replicas, *self.code2wavs.replicas):
            if replica.error and not replica.error.retryable:
                return type(replica.error)(f"{replica}: {replica.error}")
        errors = (setup.error for setup in self.models.setups.values() if not setup.info)
        return next((error for error in errors if error and not error.retryable), None)

    async def until(self, condition: Callable[[], object]) -> None:
        await self._changes.until(condition)

    async def run(self) -> None:
        """Runs until cancelled."""
        try:
            async with asyncio.TaskGroup() as tasks:
                for pool in self.pools:
                    tasks.create_task(pool.discover())
                while True:
                    self._tick(tasks)
                    await asyncio.sleep(TICK_S)
        finally:
            for replica in (*self.talkers.replicas, *self.code2wavs.replicas):
                await replica.close()

    def _tick(self, tasks: asyncio.TaskGroup) -> None:
        setups = self.models.setups
        self._setting_up = {key: task for key, task in self._setting_up.items() if not task.done()}
        for (_, model_id), task in self._setting_up.items():
            if model_id not in setups:
                task.cancel()
        for pool, other in (self.pools, self.pools[::-1]):
            pool.tick(other)
            for replica in pool.replicas:
                for setup in setups.values():
                    if (key := (replica, setup.id)) not in self._setting_up and self._needs(replica, setup):
                        self._setting_up[key] = tasks.create_task(self._keep_up(replica, pool, setup))
        for setup in setups.values():
            if setup.voice and not setup.info and self._is_warm(setup.id):
                setup.complete()
        self.on_tick()
        self._changes.notify()

    def _is_warm(self, model_id: str) -> bool:
        return all(pool.candidates(model_id) for pool in self.pools)

    def _needs(self, replica: Replica, setup: ModelSetup) -> bool:
        if setup.id != MAIN:
            return replica.ready and not (setup.info and setup.id in replica.capacities)
        if replica.set_up_error and not self.model and time.monotonic() < replica.found_at + _OWNERS_FIRST_S:
            return False
        # Configuring a ready replica again tells it which voices it may unload.
        has_spare_voices = replica.ready and replica.voices - self.models.setups.keys()
        return replica.state is State.LOADING or bool(has_spare_voices)

    async def _keep_up(self, replica: Replica, pool: Pool, setup: ModelSetup) -> None:
        try:
            await self._set_up(replica, pool, setup)
        except LegatoError as error:
            last_error, setup.error = setup.error, error
            if setup.id == MAIN:
                last_error, replica.set_up_error = replica.set_up_error, error
            if str(error) != str(last_error):
                logger.warning("could not set up %s: %s", replica, error)
            self._changes.notify()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_RETRY_S if error.retryable else _RETRY_BROKEN_S):
                    await self.until(lambda: setup.voice and not setup.error)  # a reload clears it
        await asyncio.sleep(3 * TICK_S)  # for a heartbeat to show what was done

    async def _set_up(self, replica: Replica, pool: Pool, setup: ModelSetup) -> None:
        plan = self._plans[replica.stage]
        settings = plan.for_replica(self._number(replica, pool))
        async with self._turn_to_load(replica, settings.device):
            request = pb.ConfigureRequest(
                stage=replica.stage,
                settings=wire.pack_settings(settings),
                planned_devices=plan.devices,
                voices={one.id: one.voice for one in self.models.setups.values() if one.voice},
                model_id=setup.id,
            )
            replica.voices = set(request.voices)
            response: pb.ConfigureResponse = await replica.call(replica.stage_stub.Configure, request)
        setup.describe(response)
        if setup.id == MAIN:
            replica.set_up_error = None
        self._changes.notify()
        await self._warm_up(replica, setup, settings.device)
        if setup.id == MAIN:
            if pool is self.code2wavs:
                setup.complete()
            replica.configuration_id = response.configuration_id
            if not replica.ready:
                logger.info("%s is ready", replica)
        setup.error = None

    @contextlib.asynccontextmanager
    async def _turn_to_load(self, replica: Replica, device: str) -> AsyncIterator[None]:
        """A stage times its kernels as it loads, so the two stages of a GPU load one after the other."""
        if replica.ready or device == "cpu":
            yield
            return
        cards = set(device.partition(":")[2].split(","))
        await self.until(
            lambda: (
                not any(other.stage != replica.stage and cards & its for other, its in self._loading.items())
            )
        )
        self._loading[replica] = cards
        try:
            yield
        finally:
            del self._loading[replica]
            self._changes.notify()

    async def _warm_up(self, replica: Replica, setup: ModelSetup, device: str) -> None:
        is_talker = replica.stage == "talker"
        await self.until(lambda: replica.error or (setup.spec if is_talker else setup.sample) is not None)
        if replica.error:
            raise UnavailableError(replica.error.message)
        request = pb.WarmUpRequest(
            model_id=setup.id, spec=setup.spec, sample=None if is_talker else setup.sample
        )
        async with self._warm_up_locks[device]:  # replicas timed together on one device would both look slow
            response: pb.WarmUpResponse = await replica.call(replica.stage_stub.WarmUp, request)
        if is_talker:
            setup.sample = response.sample
            self._changes.notify()

    def _number(self, replica: Replica, pool: Pool) -> int:
        """The replica's number, which picks its device. A new one gets the lowest that is free."""
        everyone = {*self.talkers.replicas, *self.code2wavs.replicas}
        self._numbers = {other: number for other, number in self._numbers.items() if other in everyone}
        for other in pool.replicas:  # in the order given, whichever of them answered first
            taken = {self._numbers.get(peer) for peer in pool.replicas}
            self._numbers.setdefault(other, min(set(range(len(taken) + 1)) - taken))
        return self._numbers.get(replica, 0)
