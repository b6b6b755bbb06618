"""A turn's hold on one stage: it runs on one replica at a time, and moves when that replica is lost."""

import asyncio
import logging
import time
from typing import Any, Protocol

from legato.errors import LegatoError, OverloadedError, UnavailableError
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_gateway import metrics
from legato_gateway.fleet.pool import Pool
from legato_gateway.fleet.replica import TICK_S, Claim, Replica, State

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

    def receive(self, reply: pb.Reply) -> None: ...

    def moved(self, lease: "Lease") -> None:
        """The lease is on a replica that knows nothing of the work so far."""

    def turned_away(self, replica: Replica, refusal: OverloadedError) -> None: ...

    def fail(self, error: Exception) -> None: ...


class Lease:
    replica: Replica
    """The one that has the turn, or had it last."""

    def __init__(
        self, pool: Pool, replica: Replica, holder: Holder, voice: pb.Conditioning | None, timeout_s: float
    ) -> None:
        self._pool, self._holder, self._voice, self._timeout_s = pool, holder, voice, timeout_s
        self._losses = 0.0
        self._moving: tuple[LegatoError, float] | None = None  # why, and until when
        self._mover: asyncio.Task[None] | None = None
        self._open(replica)

    def send(self, **message: Any) -> None:
        """What is sent to a lost replica is dropped. The holder sends it again when it has `moved`."""
        self.replica.send(self._number, **message)

    def close(self) -> None:
        if self._mover:
            self._mover.cancel()
        self.replica.close_turn(self._number)

    def _open(self, replica: Replica) -> None:
        self.replica, self._opened = replica, False
        self._number = replica.open_turn(self._holder.opening(), self._holder, self._take)

    def _take(self, reply: pb.Reply) -> None:
        try:
            match reply.WhichOneof("message"):
                case "opened":
                    self._begin(reply.opened)
                case "failure":
                    self._lose(wire.unpack_error(reply.failure))
                case _:
                    self._losses = 0.0
                    self._holder.receive(reply)
        except Exception as error:  # it must not end the stream, which carries other turns too
            self._holder.fail(error)

    def _begin(self, opened: pb.Opened) -> None:
        self._opened = True
        if opened.needs_voice:
            self.send(voice=self._voice)
        if self._moving:
            self._moving = None
            metrics.FAILOVERS.labels(self._pool.stage).inc()

    def _lose(self, cause: LegatoError) -> None:
        self.replica.close_turn(self._number)
        if not isinstance(cause, OverloadedError | UnavailableError):
            raise cause
        if isinstance(cause, OverloadedError) and not self._holder.owed_memory:
            self._holder.turned_away(self.replica, cause)
            return
        if self._opened:
            self._losses += 1 if self.replica.state is State.UNREACHABLE else _PRECAUTION
        if self._losses >= _MOST_LOSSES:
            raise UnavailableError(
                f"gave up after losing {_MOST_LOSSES} or more replicas in a row; last, {cause}"
            )
        self._mover = asyncio.create_task(self._move(cause))

    async def _move(self, cause: LegatoError) -> None:
        holder, retrying = self._holder, self._moving is not None
        cause, give_up_at = self._moving = self._moving or (cause, time.monotonic() + self._timeout_s)
        try:
            async with asyncio.timeout_at(give_up_at):
                if retrying:
                    await asyncio.sleep(TICK_S)  # for the heartbeats to show what is wrong
                else:
                    logger.warning("request %s is moving: %s", holder.opening().request_id, cause)
                await self._pool.changes.until(lambda: self._pool.candidates(holder.model_id))
        except TimeoutError:
            holder.fail(UnavailableError(f"{cause}; no replica took over within {self._timeout_s:g} s"))
            return
        self._open(min(self._pool.candidates(holder.model_id), key=lambda other: other is self.replica))
        holder.moved(self)
