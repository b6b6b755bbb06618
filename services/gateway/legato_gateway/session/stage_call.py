"""A turn's work on one stage. It runs on one replica at a time, and moves when that replica is lost."""

import asyncio
import logging
import math
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Iterator
from typing import Any, ClassVar

from legato.errors import LegatoError, OverloadedError, UnavailableError
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_gateway import metrics
from legato_gateway.fleet.replica import TICK_S, Replica, State
from legato_gateway.session.state import UtteranceState

logger = logging.getLogger(__name__)

_MOST_LOSSES = 3
"""Replicas that a turn may lose without getting further. It may be what kills them."""
_LIVE_REPLICA_LOSS = 0.25
"""What it counts to leave a replica that is still alive, which on a busy host is common."""


class StageCall(ABC):
    """What `TalkerCall` and `DecoderCall` share. Replies wait here until the turn, once woken, takes them."""

    stage: ClassVar[str]
    replica: Replica
    """The one that has the turn, or had it last."""

    def __init__(self, state: UtteranceState, voice: pb.Conditioning | None, wakeup: asyncio.Event) -> None:
        self._state, self._spec, self._voice, self._wakeup = state, state.model.spec, voice, wakeup
        self.failure: LegatoError | None = None
        """Why the call has no replica at present."""
        self.lost_at, self.lost_address = -math.inf, ""
        """When it last lost a replica that had taken it, and which."""
        self.awaits_memory = False
        """The replica has said that it will do nothing for the turn until some memory is freed."""
        self._replies: deque[pb.Reply] = deque()
        self._losses = 0.0
        self._moving: LegatoError | None = None  # the first cause, until another replica has taken the turn
        self._retry_at = 0.0

    @property
    @abstractmethod
    def busy(self) -> bool:
        """Whether the replica is in the middle of a segment."""

    def open(self, replica: Replica, opening: pb.Open) -> None:
        """Begin on a replica that knows nothing of the work so far."""
        self.replica, self.failure, self._opened = replica, None, False
        self._number = replica.open_turn(opening, self._receive)

    def close(self) -> None:
        self.replica.close_turn(self._number, urgent=self.busy)
        self._replies.clear()
        self.failure = None

    def replies(self, now: float) -> Iterator[pb.Reply]:
        """The results that have come. Raises an error that no other replica could mend."""
        while self._replies:
            match (reply := self._replies.popleft()).WhichOneof("message"):
                case "opened":
                    self._begin(reply.opened)
                case "failure":
                    self._lose(wire.unpack_error(reply.failure), now)
                case "awaits_memory":
                    self.awaits_memory = True
                case _:
                    self._losses, self.awaits_memory = 0.0, False
                    yield reply

    def may_move(self, now: float) -> bool:
        """Whether it is time to try another replica, after a `failure`. Raises if it is time to give up."""
        if self._losses >= _MOST_LOSSES:
            message = f"gave up after losing {_MOST_LOSSES} or more replicas in a row; last, {self.failure}"
            raise UnavailableError(message)
        if self._moving is None:
            logger.warning("request %s is moving: %s", self._state.request_id, self.failure)
            self._moving, self._retry_at = self.failure, now
            self.lost_at, self.lost_address = now, self.replica.address
        if now > self.lost_at + (timeout_s := self._state.plan.limits.failover_timeout_s):
            raise UnavailableError(f"{self._moving}; no replica took over within {timeout_s:g} s")
        return now >= self._retry_at

    def _send(self, **message: Any) -> None:
        """What is sent to a lost replica is dropped. It is sent again after the next `open`."""
        self.replica.send(self._number, **message)

    def _receive(self, reply: pb.Reply) -> None:
        self._replies.append(reply)
        self._wakeup.set()

    def _begin(self, opened: pb.Opened) -> None:
        self._opened = True
        if opened.needs_voice:
            self._send(voice=self._voice)
        if self._moving:
            self._moving = None
            metrics.FAILOVERS.labels(self.stage).inc()

    def _lose(self, cause: LegatoError, now: float) -> None:
        self.close()
        if not isinstance(cause, OverloadedError | UnavailableError):
            raise cause
        if self.replica.state is State.UNREACHABLE:  # it may have died before it could answer `open`
            self._losses += 1
        elif self._opened:
            self._losses += _LIVE_REPLICA_LOSS
        self.failure, self._retry_at = cause, now + TICK_S  # by then the heartbeats show what is wrong
