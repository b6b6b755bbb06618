"""A turn's hold on one stage: a call to one replica at a time, replaced when that replica is lost."""

import asyncio
import logging
import time
from typing import Any, Protocol

import grpc

from legato.errors import LegatoError, OverloadedError, UnavailableError
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_gateway import metrics
from legato_gateway.fleet.pool import Pool
from legato_gateway.fleet.replica import TICK_S, Claim, Replica, SeverableCall, State

logger = logging.getLogger(__name__)

_MOST_LOSSES = 3
"""Replicas that a turn may lose without getting further. It may be what kills them."""
_PRECAUTION = 0.25
"""What it counts to leave a replica that is still alive, which on a busy host is common."""


class Holder(Claim, Protocol):
    """The turn, as its leases see it."""

    @property
    def owed_memory(self) -> bool:
        """Whether it must wait at a stage that is full, rather than go back to admission."""

    def opening(self) -> pb.Open: ...

    def receive(self, response: Any) -> None: ...

    def moved(self, lease: "Lease") -> None:
        """The lease has a new call, which knows nothing of the work so far."""

    def turned_away(self, replica: Replica, refusal: OverloadedError) -> None: ...

    def fail(self, error: Exception) -> None: ...


class Link(SeverableCall):
    """One bidirectional call. Sending never blocks: credits and chunks in flight bound the queue."""

    def __init__(self, replica: Replica, claim: Claim, opening: pb.Open) -> None:
        is_talker = replica.stage == "talker"
        method = replica.talker_stub.Talk if is_talker else replica.code2wav_stub.Decode
        super().__init__(method(metadata=replica.metadata), replica)
        self.opened = False
        self._request_type = pb.TalkRequest if is_talker else pb.DecodeRequest
        self._number = next(replica.call_numbers)
        self._unsent: asyncio.Queue[Any] = asyncio.Queue()
        opening.configuration_id, opening.gateway_id = replica.configuration_id or "", replica.gateway_id
        opening.call, opening.model_id = self._number, claim.model_id
        opening.held_calls.extend(replica.claims)
        if neighbour := replica.capacity.neighbour:
            opening.neighbour.CopyFrom(wire.pack_costs(neighbour))
        replica.claims[self._number] = claim
        self.send(open=opening)
        writer = asyncio.create_task(self._write())
        # A write that fails after the peer has aborted would replace the real status with INTERNAL.
        self.call.add_done_callback(lambda _: writer.cancel())

    def send(self, **message: Any) -> None:
        self._unsent.put_nowait(self._request_type(**message))

    async def receive(self) -> Any:
        response = await self.wait(self.call.read())
        if response is grpc.aio.EOF:
            raise self.lost("it ended the stream")
        return response

    def close(self) -> None:
        self.replica.claims.pop(self._number, None)
        super().close()

    async def _write(self) -> None:
        try:
            while True:
                await self.call.write(await self._unsent.get())
        except (grpc.RpcError, asyncio.InvalidStateError):
            return  # `receive` reports it


class Lease:
    def __init__(
        self, pool: Pool, replica: Replica, holder: Holder, voice: pb.Conditioning | None, timeout_s: float
    ) -> None:
        self._pool, self._holder, self._voice, self._timeout_s = pool, holder, voice, timeout_s
        self._link = Link(replica, holder, holder.opening())
        self._losses = 0.0
        self._moving: tuple[LegatoError, float] | None = None  # why, and until when
        self._running = asyncio.create_task(self._run())

    @property
    def replica(self) -> Replica:
        """The one that has the turn, or had it last."""
        return self._link.replica

    def send(self, **message: Any) -> None:
        """What is sent to a lost replica is dropped. The holder sends it again when it has `moved`."""
        self._link.send(**message)

    def close(self) -> None:
        self._running.cancel()
        self._link.close()

    async def _run(self) -> None:
        try:
            while True:
                try:
                    response = await self._link.receive()
                except (OverloadedError, UnavailableError) as cause:
                    if isinstance(cause, OverloadedError) and not self._holder.owed_memory:
                        return self._holder.turned_away(self.replica, cause)
                    await self._move(cause)
                else:
                    self._take(response)
        except Exception as error:
            self._holder.fail(error)

    def _take(self, response: Any) -> None:
        if not response.HasField("opened"):
            self._losses = 0.0
            self._holder.receive(response)
            return
        self._link.opened = True
        if response.opened.needs_voice:
            self.send(voice=self._voice)
        if self._moving:
            self._moving = None
            metrics.FAILOVERS.labels(self._pool.stage).inc()

    async def _move(self, cause: LegatoError) -> None:
        lost = self._link
        lost.close()
        if lost.opened:
            alive = lost.replica.state is not State.UNREACHABLE
            self._losses += (
                _PRECAUTION if alive and (lost.severed or isinstance(cause, OverloadedError)) else 1
            )
        if self._losses >= _MOST_LOSSES:
            raise UnavailableError(
                f"gave up after losing {_MOST_LOSSES} or more replicas in a row; last, {cause}"
            )
        retrying = self._moving is not None
        cause, give_up_at = self._moving = self._moving or (cause, time.monotonic() + self._timeout_s)
        try:
            async with asyncio.timeout_at(give_up_at):
                if retrying:
                    await asyncio.sleep(TICK_S)  # for the heartbeats to show what is wrong
                else:
                    logger.warning("request %s is moving: %s", self._holder.opening().request_id, cause)
                await self._pool.changes.until(lambda: self._pool.candidates(self._holder.model_id))
        except TimeoutError:
            raise UnavailableError(f"{cause}; no replica took over within {self._timeout_s:g} s") from None
        replica = min(
            self._pool.candidates(self._holder.model_id), key=lambda replica: replica is lost.replica
        )
        self._link = Link(replica, self._holder, self._holder.opening())
        self._holder.moved(self)
