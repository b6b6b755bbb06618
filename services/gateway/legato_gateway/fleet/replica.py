"""One stage replica, as a gateway sees it: its channel, its heartbeat, and the calls that run on it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, TypeVar

import grpc

from legato.errors import LegatoError, UnavailableError
from legato.transport import rpc
from legato.v1 import stages_pb2 as pb
from legato.v1 import stages_pb2_grpc

logger = logging.getLogger(__name__)
Response = TypeVar("Response")

TICK_S = 0.1
# Silence is counted in our own ticks, so that a gateway that was itself stalled blames no replica.
_SUSPECT_TICKS = 4
_FROZEN_TICKS = 40
_CHANNEL_OPTIONS = (*rpc.CHANNEL_OPTIONS, ("grpc.use_local_subchannel_pool", 1), ("grpc.enable_retries", 0))


class Severable(Protocol):
    def sever(self, reason: str) -> None: ...


class Replica:
    def __init__(self, stage: str, address: str, token: str | None, on_change: Callable[[], None]) -> None:
        self.stage, self.address = stage, address
        self.status = pb.WatchResponse()
        self.configuration_id: str | None = None
        """Ours, once this gateway has set the replica up."""
        self.error: LegatoError | None = UnavailableError("not connected yet")
        """Why there is no heartbeat."""
        self.calls: set[Severable] = set()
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
        return (
            self.error is None
            and self.status.state == pb.REPLICA_STATE_READY
            and self.status.configuration_id == self.configuration_id
        )

    @property
    def responsive(self) -> bool:
        return self.ready and self._silent_ticks < _SUSPECT_TICKS

    @property
    def needs_set_up(self) -> bool:
        return self.error is None and not self.ready and self.status.state != pb.REPLICA_STATE_DRAINING

    def tick(self, *, has_stand_in: bool) -> None:
        """Move the streams off a replica in doubt if another can take them, and off a frozen one anyway."""
        self._silent_ticks += 1
        # Loading a model can hold the interpreter for seconds, so only a working replica can freeze.
        working = self.error is None and self.status.state != pb.REPLICA_STATE_STARTING
        if working and self._silent_ticks >= _FROZEN_TICKS:
            self._lose(UnavailableError("it has stopped responding"))
        elif has_stand_in and not self.responsive:
            draining = self.status.state == pb.REPLICA_STATE_DRAINING
            self._sever_all("it is stopping" if draining else "it is slow to respond")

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
        while True:
            try:
                async for status in self.stage_stub.Watch(pb.WatchRequest(), metadata=self.metadata):
                    self._hear(status)
            except grpc.aio.AioRpcError as error:
                cause = rpc.error_from_rpc(error)
                self._lose(UnavailableError("it is unreachable") if cause.retryable else cause)
            await asyncio.sleep(TICK_S)

    def _hear(self, status: pb.WatchResponse) -> None:
        changed = self.error or (status.state, status.configuration_id) != (
            self.status.state,
            self.status.configuration_id,
        )
        self.status, self.error, self._silent_ticks = status, None, 0
        if changed:
            self._on_change()

    def _lose(self, error: LegatoError) -> None:
        if self.ready:
            logger.warning("lost %s: %s", self, error)
        self.error = error
        self._sever_all(error.message)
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
