"""A stream's hold on one stage: a call to one replica at a time, replaced when that replica is lost."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterator
from typing import Any

import grpc

from legato.errors import LegatoError, OverloadedError, UnavailableError
from legato.v1 import stages_pb2 as pb
from legato_gateway import metrics
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.fleet.pool import Pool
from legato_gateway.fleet.replica import TICK_S, Replica, SeverableCall
from legato_gateway.request import RefusedError

logger = logging.getLogger(__name__)

_MOST_LOSSES = 3
"""Replicas that a stream may lose without getting further. It may be what kills them."""
_PRECAUTION = 0.25
"""What it counts to leave a replica that is only slow or draining, which on a busy host is common."""
_UNTIMED_S = 0.5
"""For about this long, a new stream's load is in no replica's reported timings."""


class Link(SeverableCall):
    """One bidirectional call. Sending never blocks: credits and chunks in flight bound the queue."""

    def __init__(self, replica: Replica) -> None:
        is_talker = replica.stage == "talker"
        method = replica.talker_stub.Talk if is_talker else replica.code2wav_stub.Decode
        super().__init__(method(metadata=replica.metadata), replica)
        self._request_type = pb.TalkRequest if is_talker else pb.DecodeRequest
        self.served = False
        self.opened_at = time.monotonic()
        self._outbox: asyncio.Queue[Any] = asyncio.Queue()
        writer = asyncio.create_task(self._write())
        # A write that fails after the peer has aborted would replace the real status with INTERNAL.
        self.call.add_done_callback(lambda _: writer.cancel())

    def send(self, **message: Any) -> None:
        self._outbox.put_nowait(self._request_type(**message))

    async def receive(self) -> Any:
        response = await self.wait(self.call.read())
        if response is grpc.aio.EOF:
            raise self.lost("it ended the stream")
        return response

    async def _write(self) -> None:
        try:
            while True:
                await self.call.write(await self._outbox.get())
        except (grpc.RpcError, asyncio.InvalidStateError):
            return  # `receive` reports it


class Lease:
    def __init__(
        self,
        fleet: Fleet,
        pool: Pool,
        opening: Callable[[], pb.Open],
        voice: pb.Conditioning | None,
        timeout_s: float,
    ) -> None:
        self._fleet, self._pool, self._opening, self._voice, self._timeout_s = (
            fleet,
            pool,
            opening,
            voice,
            timeout_s,
        )
        self._link: Link | None = None
        self._losses = 0.0
        self._full: set[Replica] = set()
        """Replicas that admitted the stream, and then had no memory for it."""
        self._status = pb.WatchResponse()

    @property
    def link(self) -> Link:
        assert self._link is not None
        return self._link

    @property
    def alone(self) -> bool:
        """Whether no other stream of this gateway uses this stage on this device."""
        return not any(self._neighbours())

    @property
    def newcomers(self) -> float:
        """Those of them that have had nothing from it yet. One that has only just begun counts half."""
        since = time.monotonic() - _UNTIMED_S
        return sum((link.opened_at > since) / 2 if link.served else 1 for link in self._neighbours())

    @property
    def wait_s(self) -> float:
        """What other streams may add to this one's next step."""
        status = self.report()  # it counts other gateways' streams, but is too old to show a burst
        return 0.0 if self.alone and status.streams <= 1 else status.wait_s

    def report(self) -> pb.WatchResponse:
        """The status of the replica that has the stream, or had it last."""
        if self._link is not None:
            self._status = self._link.replica.status
        return self._status

    async def admit(self, *, resumed: bool = False, avoid: Replica | None = None) -> None:
        """Try each replica in turn. A refusal is a better answer than a failure, so it is the one raised."""
        errors: list[LegatoError] = []
        candidates = (replica for replica in self._pool.candidates() if resumed or replica not in self._full)
        for replica in sorted(candidates, key=lambda replica: replica is avoid):
            try:
                return await self._open(replica, resumed)
            except OverloadedError as error:
                self.close()
                errors.insert(
                    0, RefusedError(error.message, reason=replica.stage, retry_after_s=error.retry_after_s)
                )
            except UnavailableError as error:
                self.close()
                errors.append(error)
        raise errors[0] if errors else UnavailableError(self._pool.unready_reason or "no replica is ready")

    async def replace(self, cause: UnavailableError | OverloadedError) -> None:
        """Move to another replica, to which the caller sends its work again."""
        if isinstance(cause, OverloadedError):
            await self._seek_memory(cause)
        else:
            await self._fail_over(cause)

    def progressed(self) -> None:
        self._losses, self.link.served = 0.0, True

    def close(self) -> None:
        if self._link is not None:
            self.report()
            self._link.close()
            self._link = None

    async def _seek_memory(self, refusal: OverloadedError) -> None:
        self._full.add(self.link.replica)
        self.close()
        try:
            await self.admit()
        except (OverloadedError, UnavailableError):
            raise refusal from None

    async def _fail_over(self, cause: UnavailableError) -> None:
        lost = self.link.replica
        self._losses += _PRECAUTION if self.link.severed and lost.error is None else 1
        self.close()
        if self._losses >= _MOST_LOSSES:
            raise UnavailableError(
                f"gave up after losing {_MOST_LOSSES} or more replicas in a row; last, {cause}"
            )
        logger.warning("request %s is moving: %s", self._opening().request_id, cause)
        try:
            async with asyncio.timeout(self._timeout_s):
                while self._link is None:
                    await self._fleet.until(self._pool.candidates)
                    try:
                        await self.admit(resumed=True, avoid=lost)
                    except (OverloadedError, UnavailableError):
                        await asyncio.sleep(TICK_S)
        except TimeoutError:
            raise UnavailableError(f"{cause}; no replica took over within {self._timeout_s:g} s") from None
        metrics.FAILOVERS.labels(self._pool.stage).inc()

    def _neighbours(self) -> Iterator[Link]:
        device_id = self.report().device_id
        replicas = (replica for replica in self._pool.replicas if replica.status.device_id == device_id)
        return (c for r in replicas for c in r.calls if isinstance(c, Link) and c is not self._link)

    async def _open(self, replica: Replica, resumed: bool) -> None:
        opening = self._opening()
        opening.configuration_id, opening.resumed = replica.configuration_id or "", resumed
        other = self._fleet.code2wavs if self._pool is self._fleet.talkers else self._fleet.talkers
        neighbours = [
            r.status for r in other.replicas if r.ready and r.status.device_id == replica.status.device_id
        ]
        opening.neighbour_cost = max((status.batched_cost for status in neighbours), default=0.0)
        link = self._link = Link(replica)
        link.send(open=opening)
        if (await link.receive()).opened.needs_voice:
            link.send(voice=self._voice)
