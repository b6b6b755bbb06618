"""How long gRPC calls wait before their handlers start."""

import contextlib
import secrets
import sys
import time
from collections import deque
from types import SimpleNamespace

import grpc

from legato.transport import rpc
from legato.transport.tasks import detach

_CALLS_PER_PROBE = 20
_LONGEST_PROBE_S = 30.0


class AcceptQueue:
    """gRPC starts handlers one at a time, each after a few passes of the event loop, and hides its queue.

    On a busy loop that queue grows while all else looks well. So the gateway now and then puts a call of its
    own into it, to a method that does not exist, through an abstract Unix socket. Only Linux has those.
    """

    def __init__(self, server: grpc.aio.Server) -> None:
        self.server = SimpleNamespace(
            add_generic_rpc_handlers=server.add_generic_rpc_handlers,
            add_registered_method_handlers=lambda *_: None,
        )
        """Services that are added to this share the queue. A registered method would get one of its own."""
        self._calls = 0
        self._probed_at: deque[float] = deque()  # of the probes that are in the queue
        self._channel: grpc.aio.Channel | None = None
        if sys.platform == "linux":
            server.add_insecure_port(address := f"unix-abstract:legato-{secrets.token_hex(16)}")
            self._channel = grpc.aio.insecure_channel(address, [rpc.NO_PROXY])

    def note_call(self) -> float:
        """Note that a handler has started, and return how long its call has waited at least."""
        now, self._calls = time.monotonic(), self._calls + 1
        if self._channel and self._calls % _CALLS_PER_PROBE == 0:
            self._probed_at.append(now)
            detach(self._probe(self._channel))
        return now - self._probed_at[0] if self._probed_at else 0.0  # it was ahead of them, so it came first

    async def _probe(self, channel: grpc.aio.Channel) -> None:
        with contextlib.suppress(grpc.aio.AioRpcError):
            await channel.unary_unary("/legato.Probe/Wait")(b"", timeout=_LONGEST_PROBE_S)
        self._probed_at.popleft()
