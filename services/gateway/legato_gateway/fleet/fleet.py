"""Both stages' replicas, kept configured and warm as they come and go."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable, Mapping, Sequence

from legato.deploy.plan import Plan, VoiceModel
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
    def __init__(
        self, plan: Plan, talkers: Sequence[str], code2wavs: Sequence[str], token: str | None
    ) -> None:
        self._changes = Notifier()
        self.ledger = Ledger(checks_time=POLICIES[plan.code2wav.settings.scheduling].checks_time)
        self.talkers = Pool("talker", talkers, token, self.ledger, self._changes)
        self.code2wavs = Pool("code2wav", code2wavs, token, self.ledger, self._changes)
        self.models = Models()
        self._voice_ids = {name: self.models.add(voice) for name, voice in plan.voices.items()}
        self._plans = {"talker": plan.talker, "code2wav": plan.code2wav}
        self._timing = asyncio.Lock()
        self._setting_up: dict[Replica, asyncio.Task[None]] = {}
        self._loading: dict[Replica, set[str]] = {}
        self._places: dict[Replica, int] = {}
        self._load_error: LegatoError | None = None

    @property
    def model(self) -> ModelInfo | None:
        return self.models.findings[MAIN].info

    @property
    def unready_reason(self) -> str | None:
        # Each stage's warm-up waits for the other, so the one that is missing or refuses is the cause.
        pools = sorted(
            (self.talkers, self.code2wavs),
            key=lambda pool: any(not (r.error or r.set_up_error) for r in pool.replicas),
        )
        return pools[0].unready_reason or pools[1].unready_reason

    def voice(self, name: str) -> ModelInfo:
        """One of the plan's `voices`, once `model` is known."""
        info = self.models.findings[self._voice_ids[name]].info
        assert info is not None
        return info

    async def until(self, condition: Callable[[], object]) -> None:
        await self._changes.until(condition)

    async def replace_voices(self, voices: Mapping[str, VoiceModel]) -> None:
        """Returns once every ready replica has them. If one cannot be loaded, nothing changes."""
        ids = {name: self.models.add(voice) for name, voice in voices.items()}
        new, self._load_error = {*ids.values()} - {*self._voice_ids.values()}, None
        try:
            await self.until(lambda: self._load_error or all(map(self._is_loaded, new)))
            if self._load_error:
                raise self._load_error
            self._voice_ids, ids = ids, self._voice_ids
        finally:
            for model_id in ids.values():
                self.models.release(model_id)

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
                    self._changes.notify()
                    await asyncio.sleep(TICK_S)
        except* LegatoError as group:
            raise group.exceptions[0] from None
        finally:
            for replica in (*self.talkers.replicas, *self.code2wavs.replicas):
                await replica.close()

    def _is_loaded(self, model_id: str) -> bool:
        return self.models.findings[model_id].info is not None and all(
            0 < len(pool.candidates(model_id)) == len(pool.candidates())
            for pool in (self.talkers, self.code2wavs)
        )

    def _tend(self, replica: Replica, pool: Pool, tasks: asyncio.TaskGroup) -> None:
        if replica.error and not replica.error.retryable and self.model is None:
            raise type(replica.error)(f"{replica}: {replica.error}")
        wanted = self.models.voices.keys()
        other_voices = replica.ready and (replica.voices != wanted or not wanted <= replica.capacities.keys())
        defers = (
            replica.set_up_error
            and self.model is None
            and time.monotonic() < replica.found_at + _OWNERS_FIRST_S
        )
        if (
            (replica.state is State.LOADING or other_voices)
            and not defers
            and replica not in self._setting_up
        ):
            task = self._setting_up[replica] = tasks.create_task(self._keep_up(replica, pool))
            task.add_done_callback(lambda _: self._setting_up.pop(replica))

    async def _keep_up(self, replica: Replica, pool: Pool) -> None:
        voices, wait_s = dict(self.models.voices), 3 * TICK_S  # for a heartbeat to show what was done
        try:
            await self._set_up(replica, pool, voices)
        except LegatoError as error:
            if not error.retryable and self.model is None:
                raise
            if not error.retryable and replica.ready and voices.keys() == self.models.voices.keys():
                self._load_error = error
            if str(error) != str(replica.set_up_error):
                logger.warning("could not set up %s: %s", replica, error)
            replica.set_up_error, replica.voices = error, None
            wait_s = _RETRY_S if error.retryable else _RETRY_BROKEN_S
        self._changes.notify()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                await self.until(lambda: voices.keys() != self.models.voices.keys())

    async def _set_up(self, replica: Replica, pool: Pool, voices: Mapping[str, pb.VoiceModel]) -> None:
        plan, findings = self._plans[replica.stage], dict(self.models.findings)
        settings = plan.for_replica(self._place(replica, pool))
        request = pb.ConfigureRequest(
            stage=replica.stage,
            settings=wire.pack_settings(settings),
            planned_devices=plan.devices,
            voices=voices,
        )
        async with self._turn_to_load(replica, settings.device):
            response: pb.ConfigureResponse = await replica.call(replica.stage_stub.Configure, request)
        replica.set_up_error = None
        for model_id in (MAIN, *voices):
            findings[model_id].describe(response.voices[model_id] if model_id else response)
        self._changes.notify()
        for model_id in (MAIN, *voices):
            await self._warm_up(replica, model_id, findings[model_id])
        if pool is self.code2wavs:
            for model_id in (MAIN, *voices):
                findings[model_id].complete(model_id)
        replica.configuration_id, replica.voices = response.configuration_id, set(voices)
        if not replica.ready:
            logger.info("%s is ready", replica)

    @contextlib.asynccontextmanager
    async def _turn_to_load(self, replica: Replica, device: str) -> AsyncIterator[None]:
        """A stage times its kernels as it loads, so the two stages of a GPU load one after the other."""
        cards = set(device.partition(":")[2].split(",")) if device != "cpu" else set()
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

    async def _warm_up(self, replica: Replica, model_id: str, found: ModelSetup) -> None:
        def given_up() -> bool:
            return replica.error is not None or self.models.findings.get(model_id) is not found

        is_talker = replica.stage == "talker"
        await self.until(lambda: given_up() or (found.spec if is_talker else found.sample) is not None)
        if given_up():
            raise UnavailableError(replica.error.message if replica.error else "a voice was withdrawn")
        request = pb.WarmUpRequest(
            model_id=model_id, spec=found.spec, sample=None if is_talker else found.sample
        )
        async with self._timing:  # replicas timed together on one device would both look slow
            response: pb.WarmUpResponse = await replica.call(replica.stage_stub.WarmUp, request)
        if is_talker:
            found.sample = response.sample
            self._changes.notify()

    def _place(self, replica: Replica, pool: Pool) -> int:
        """The replica's number, which picks its device. A new one gets the lowest that is free."""
        everyone = {*self.talkers.replicas, *self.code2wavs.replicas}
        self._places = {other: place for other, place in self._places.items() if other in everyone}
        for other in pool.replicas:  # in the order given, whichever of them answered first
            taken = {self._places.get(peer) for peer in pool.replicas}
            self._places.setdefault(other, min(set(range(len(taken) + 1)) - taken))
        return self._places.get(replica, 0)
