"""One stage replica, as a gateway sees it: its channel, its heartbeat, and the calls that run on it."""

import asyncio
import enum
import itertools
import logging
import secrets
import time
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

import grpc

from legato.errors import ConfigurationError, InvalidRequestError, LegatoError, UnavailableError
from legato.streaming.costs import Costs
from legato.streaming.forecast import Capacity, Demand
from legato.transport import rpc, wire
from legato.v1 import stages_pb2 as pb
from legato.v1 import stages_pb2_grpc
from legato_gateway.fleet.models import MAIN

logger = logging.getLogger(__name__)
Response = TypeVar("Response")

TICK_S = 0.1
# Silence is counted in our own ticks, so that a gateway that was itself stalled blames no replica.
_SLOW_TICKS = 4
_FROZEN_TICKS = 40
_CHANNEL_OPTIONS = (*rpc.CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0))


class State(enum.Enum):
    UNREACHABLE = "unreachable"
    """No heartbeat: not found yet, dead, or frozen."""
    LOADING = "still loading"
    """Blank, or being set up. Loading can hold the interpreter for seconds, so silence means nothing."""
    READY = "ready"
    SLOW = "slow to respond"
    """Ready, but a few heartbeats are missing. It is used only if no other is."""
    DRAINING = "stopping"


class Claim(Protocol):
    """A turn, as the forecast for a replica sees it."""

    @property
    def model_id(self) -> str: ...

    @property
    def working(self) -> bool:
        """Whether it has text that is not yet audio."""

    def demand(self, now: float) -> Demand | None: ...


class Replica:
    def __init__(self, stage: str, address: str, token: str | None, on_change: Callable[[], None]) -> None:
        self.stage, self.address = stage, address
        self.state = State.UNREACHABLE
        self.error: LegatoError | None = UnavailableError("not connected yet")
        """Why it is unreachable."""
        self.status = pb.WatchResponse()
        self.configuration_id: str | None = None
        """Ours, once this gateway has set the replica up."""
        self.voices: set[str] | None = None
        """The further voices that this gateway last had it load."""
        self.set_up_error: LegatoError | None = None
        self.found_at = 0.0
        """When its heartbeat last began."""
        self.capacities = {MAIN: Capacity(Costs(0.0, 0.0))}
        """For each model that is warm."""
        self._weights: dict[str, float] = {}
        self.neighbour: Replica | None = None
        """A replica of the other stage that competes for the same device."""
        self.calls: set[SeverableCall] = set()
        self.claims: dict[int, Claim] = {}
        """This gateway's turns, by the number of each one's call."""
        self.call_numbers = itertools.count(1)
        self.gateway_id = secrets.token_hex(8)
        self.metadata = (("authorization", f"Bearer {token}"),) if token else ()
        self._on_change = on_change
        self._silent_ticks = 0
        self._channel = grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
        self.stage_stub = stages_pb2_grpc.StageStub(self._channel)
        self.talker_stub = stages_pb2_grpc.TalkerStub(self._channel)
        self.code2wav_stub = stages_pb2_grpc.Code2WavStub(self._channel)
        self._watching = asyncio.create_task(self._watch())

    def __str__(self) -> str:
        return f"the {self.stage} at {self.address}"

    @property
    def ready(self) -> bool:
        return self.state in (State.READY, State.SLOW)

    @property
    def capacity(self) -> Capacity:
        return self.capacities[MAIN]

    def capacity_for(self, model_id: str) -> Capacity:
        return self.capacities.get(model_id, self.capacity)

    def weigh(self, demand: Demand, model_id: str) -> Demand:
        """In terms of `capacity`."""
        return demand._replace(weight=self._weights.get(model_id, 1.0)) if model_id else demand

    def demands(self, now: float, but: Claim | None = None) -> list[Demand]:
        """Those of all the turns that it has, from every gateway."""
        ours = (
            self.weigh(demand, claim.model_id)
            for claim in self.claims.values()
            if claim is not but and (demand := claim.demand(now))
        )
        return [*ours, *map(wire.unpack_demand, self.status.others)]

    def tick(self, *, has_stand_in: bool) -> None:
        """Move the turns off a replica in doubt if another can take them, and off a frozen one anyway."""
        self._silent_ticks += 1
        if self.state in (State.UNREACHABLE, State.LOADING):
            return
        if self._silent_ticks >= _FROZEN_TICKS:
            self._lose(UnavailableError("it has stopped responding"))
            return
        if self.state is State.READY and self._silent_ticks >= _SLOW_TICKS:
            self._enter(State.SLOW)
        if has_stand_in and self.state is not State.READY:
            self._sever_all(f"it is {self.state.value}")

    async def call(self, method: Callable[..., Awaitable[Response]], request: Any) -> Response:
        """A unary call that ends, like a stream, when the replica is given up."""
        severable = SeverableCall(method(request, metadata=self.metadata), self)
        try:
            return await severable.wait(severable.call)
        finally:
            severable.close()

    async def close(self) -> None:
        self._watching.cancel()
        self._sever_all("it was removed")
        await self._channel.close()

    async def _watch(self) -> None:
        request = pb.WatchRequest(gateway_id=self.gateway_id)
        while True:
            try:
                async for status in self.stage_stub.Watch(request, metadata=self.metadata):
                    self._hear(status)
            except grpc.aio.AioRpcError as error:
                cause = rpc.error_from_rpc(error)
                self._lose(UnavailableError("it is unreachable") if cause.retryable else cause)
            except InvalidRequestError as error:
                self._lose(ConfigurationError(f"its heartbeat makes no sense: {error}"))
            await asyncio.sleep(TICK_S)

    def _hear(self, status: pb.WatchResponse) -> None:
        if self.error:
            self.found_at = time.monotonic()
        self.status, self.error, self._silent_ticks = status, None, 0
        if status.HasField("costs"):
            self._learn(status)
        if status.state == pb.REPLICA_STATE_DRAINING:
            self._enter(State.DRAINING)
        elif status.state == pb.REPLICA_STATE_READY and status.configuration_id == self.configuration_id:
            self._enter(State.READY)
        else:
            self._enter(State.LOADING)

    def _learn(self, status: pb.WatchResponse) -> None:
        self.capacities = {
            model_id: Capacity(
                wire.unpack_costs(costs),
                status.cost_error,
                status.busy,
                status.wait_s,
                self.neighbour.capacity_for(model_id).costs if self.neighbour else None,
            )
            for model_id, costs in {MAIN: status.costs, **status.voice_costs}.items()
        }
        self._weights = {name: own.costs.times(self.capacity.costs) for name, own in self.capacities.items()}

    def _lose(self, error: LegatoError) -> None:
        if self.ready:
            logger.warning("lost %s: %s", self, error)
        self.error = error
        self._enter(State.UNREACHABLE)
        self._sever_all(error.message)

    def _enter(self, state: State) -> None:
        if state is not self.state:
            self.state = state
            self._on_change()

    def _sever_all(self, reason: str) -> None:
        for call in tuple(self.calls):
            call.sever(reason)


class SeverableCall:
    """A call on a replica. Whatever ends it early comes out of `wait` as one of our errors."""

    def __init__(self, call: Any, replica: Replica) -> None:
        self.call, self.replica = call, replica
        self.severed: str | None = None
        replica.calls.add(self)

    def sever(self, reason: str) -> None:
        self.severed = self.severed or reason
        self.close()

    def close(self) -> None:
        self.replica.calls.discard(self)
        self.call.cancel()

    async def wait(self, pending: Awaitable[Response]) -> Response:
        try:
            return await pending
        except grpc.aio.AioRpcError as error:
            cause = rpc.error_from_rpc(error)
            raise (self.lost(cause.message) if isinstance(cause, UnavailableError) else cause) from None
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task is None or task.cancelling():
                raise
            raise self.lost("the call was cancelled") from None

    def lost(self, reason: str) -> UnavailableError:
        return UnavailableError(f"lost {self.replica}: {self.severed or reason}")
