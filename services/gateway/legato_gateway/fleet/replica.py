"""One stage replica, as a gateway sees it: its state, and the one stream that carries all its turns."""

import asyncio
import contextlib
import enum
import itertools
import logging
import secrets
import time
from collections.abc import Callable
from typing import Any

import grpc

from legato.errors import ConfigurationError, InvalidRequestError, LegatoError, UnavailableError
from legato.streaming.account import Report
from legato.streaming.costs import Costs
from legato.streaming.estimates import Lag
from legato.streaming.forecast import Capacity, Neighbour
from legato.streaming.ledger import Ledger
from legato.transport import rpc, wire
from legato.transport.exchange import GATEWAY_KEY, RELEASE, RELEASE_KEY, Batches
from legato.v1 import stages_pb2 as pb
from legato.v1 import stages_pb2_grpc
from legato_gateway.fleet.models import MAIN

logger = logging.getLogger(__name__)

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


class Replica:
    """The gateway's end of its link to one process of a stage. It passes each heartbeat on to the ledger."""

    def __init__(
        self, stage: str, address: str, token: str | None, ledger: Ledger, on_change: Callable[[], None]
    ) -> None:
        self.stage, self.address, self._ledger = stage, address, ledger
        self.state = State.UNREACHABLE
        self.error: LegatoError | None = UnavailableError("not connected yet")
        """Why it is unreachable."""
        self.status = pb.Status()
        self.configuration_id: str | None = None
        """Ours, once this gateway has set the replica up."""
        self.voices: set[str] = set()
        """The further voices that this gateway last asked it to keep."""
        self.set_up_error: LegatoError | None = None
        self.found_at = 0.0
        """When its heartbeat last began."""
        self.capacities = {MAIN: Capacity(Costs(0.0, 0.0))}
        """For each model that is warm."""
        self.neighbour: Replica | None = None
        """A replica of the other stage that competes for the same device."""
        self._receivers: dict[int, Callable[[pb.Reply], None]] = {}
        self._numbers = itertools.count(1)
        self._commands: Batches[pb.Command] = Batches()
        self._lag = Lag()
        self._unary_calls: set[grpc.aio.Call] = set()
        self._metadata = [(RELEASE_KEY, RELEASE), (GATEWAY_KEY, secrets.token_hex(8))]
        if token:
            self._metadata.append(("authorization", f"Bearer {token}"))
        self._on_change = on_change
        self._silent_ticks = 0
        self._channel = grpc.aio.insecure_channel(address, _CHANNEL_OPTIONS)
        self.stage_stub = stages_pb2_grpc.StageStub(self._channel)
        self.talker_stub = stages_pb2_grpc.TalkerStub(self._channel)
        self._exchanging = asyncio.create_task(self._keep_exchanging())

    def __str__(self) -> str:
        return f"the {self.stage} at {self.address}"

    @property
    def ready(self) -> bool:
        return self.state in (State.READY, State.SLOW)

    def capacity_for(self, model_id: str) -> Capacity:
        return self.capacities.get(model_id, self.capacities[MAIN])

    def as_neighbour(self, model_id: str) -> Neighbour:
        return Neighbour(self.capacity_for(model_id).costs, self.status.busy, self.status.pressed)

    def can_replace(self, other: "Replica") -> bool:
        """A new replica is ready before its further voices have loaded, and cannot yet take their turns."""
        return (
            self is not other
            and self.state is State.READY
            and self.capacities.keys() >= other.capacities.keys()
        )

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
            self._drop_work(f"it is {self.state.value}")

    def open_turn(self, opening: pb.Open, receive: Callable[[pb.Reply], None]) -> int:
        """Returns the turn's number. If the replica is lost, `receive` is given a failure."""
        number = next(self._numbers)
        self._receivers[number] = receive
        opening.configuration_id = self.configuration_id or ""
        self.send(number, open=opening)
        return number

    def send(self, turn: int, **message: Any) -> None:
        if turn in self._receivers:
            self._commands.put(pb.Command(turn=turn, **message))

    def close_turn(self, turn: int, *, urgent: bool = True) -> None:
        if self._receivers.pop(turn, None):
            self._commands.put(pb.Command(turn=turn, close=pb.Close()), urgent=urgent)

    async def call(self, method: Callable[..., Any], request: Any) -> Any:
        """Make a unary call. Like a turn, it ends when the replica is given up."""
        self._unary_calls.add(call := method(request, metadata=self._metadata))
        try:
            return await call
        except grpc.aio.AioRpcError as error:
            cause = rpc.error_from_rpc(error)
            raise (self._lost(cause.message) if isinstance(cause, UnavailableError) else cause) from None
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task is None or task.cancelling():
                raise
            raise self._lost(self.error.message if self.error else f"it is {self.state.value}") from None
        finally:
            self._unary_calls.discard(call)
            call.cancel()

    async def close(self) -> None:
        self._exchanging.cancel()
        self._ledger.forget(self)
        self._drop_work("it was removed")
        await self._channel.close()

    async def _keep_exchanging(self) -> None:
        while True:
            try:
                await self._exchange()
                self._lose(UnavailableError("it ended the stream"))
            except grpc.aio.AioRpcError as error:
                self._lose(_why_unusable(error))
            except InvalidRequestError as error:
                self._lose(ConfigurationError(f"its heartbeat makes no sense: {error}"))
            await asyncio.sleep(TICK_S)

    async def _exchange(self) -> None:
        self._commands, self._lag = Batches(), Lag()
        stream, writer = self.stage_stub.Exchange(metadata=self._metadata), None
        try:
            while (response := await stream.read()) is not grpc.aio.EOF:
                # A write to a stream that was refused would replace the real status with INTERNAL.
                writer = writer or asyncio.create_task(self._write(stream))
                for reply in response.replies:
                    if receive := self._receivers.get(reply.turn):
                        receive(reply)
                    elif not reply.turn:
                        self._take_news(reply)
        finally:
            stream.cancel()
            if writer:
                writer.cancel()

    async def _write(self, stream: grpc.aio.StreamStreamCall) -> None:
        with contextlib.suppress(grpc.RpcError, asyncio.InvalidStateError):  # the reader reports it
            while True:
                await stream.write(pb.ExchangeRequest(commands=await self._commands.take()))

    def _take_news(self, reply: pb.Reply) -> None:
        match reply.WhichOneof("message"):
            case "status":
                self._hear(reply.status)
            case "pong":
                self._lag.observe(time.monotonic() - reply.pong)
            case "other_turn":
                self._ledger.report_turn(self, wire.unpack_demand(reply.other_turn, time.monotonic()))

    def _hear(self, status: pb.Status) -> None:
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

    def _learn(self, status: pb.Status) -> None:
        self.capacities = {
            model_id: Capacity(
                wire.unpack_costs(costs),
                status.cost_error,
                status.busy,
                status.wait_s,
                self.neighbour.as_neighbour(model_id) if self.neighbour else None,
                self._lag.seconds,
            )
            for model_id, costs in {MAIN: status.costs, **status.voice_costs}.items()
        }
        self._commands.put(pb.Command(neighbour=wire.pack_neighbour(self.capacities[MAIN].neighbour)))
        self._commands.put(pb.Command(ping=time.monotonic()))

    def _lose(self, error: LegatoError) -> None:
        if self.ready:
            logger.warning("lost %s: %s", self, error)
        self.error = error
        self._enter(State.UNREACHABLE)
        self._drop_work(error.message)

    def _enter(self, state: State) -> None:
        changed, self.state = state is not self.state, state
        now, status = time.monotonic(), self.status
        report = Report(
            self.stage,
            self.capacities if self.ready else {},
            status.device_id,
            state is State.SLOW,
            status.slot_memory,
            [wire.unpack_demand(other, now) for other in status.others],
            status.others_offline,
        )
        self._ledger.report(self, report, now)
        if changed:
            self._on_change()

    def _drop_work(self, reason: str) -> None:
        for call in self._unary_calls:
            call.cancel()
        failure = pb.Reply(failure=wire.pack_error(self._lost(reason)))
        for turn, receive in tuple(self._receivers.items()):
            self.close_turn(turn)
            receive(failure)

    def _lost(self, reason: str) -> UnavailableError:
        return UnavailableError(f"lost {self}: {reason}")


def _why_unusable(error: grpc.aio.AioRpcError) -> LegatoError:
    if error.code() is grpc.StatusCode.UNIMPLEMENTED:
        return ConfigurationError(
            f"that address serves something else, or a stage older than this gateway's release, {RELEASE}"
        )
    cause = rpc.error_from_rpc(error)
    return UnavailableError("it is unreachable") if cause.retryable else cause
