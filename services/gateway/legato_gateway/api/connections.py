"""Accepts the TCP connections of HTTP and Wyoming, and keeps idle ones from using up the descriptors."""

import asyncio
import contextlib
import logging
import socket
import ssl
import struct
from collections.abc import Callable, Iterator

logger = logging.getLogger(__name__)

FIRST_REQUEST_S = 10
UNSENT_BYTES = 16 << 10
"""How much may wait to be sent, in the kernel and again in the process. Bytes in flight do not count, so
a fast reader is not slowed. Left alone, Linux holds 4 MiB: 95 s of speech, all wasted at a barge-in."""
_NOTSENT_LOWAT = getattr(socket, "TCP_NOTSENT_LOWAT", 25)  # Linux's number: conda's builds lack the name
_BACKLOG = 4096
_RETRY_S = 0.05


class Connections:
    """At most `most` are open. When another comes, the one that has been idle longest makes room."""

    def __init__(self, most: int, idle_timeout_s: float) -> None:
        self.idle_timeout_s = idle_timeout_s
        self.open: set[Connection] = set()
        self.idle: dict[Connection, None] = {}
        """Oldest first."""
        self.one_closed = asyncio.Event()
        self.draining = False
        self._most = most

    async def accept(
        self,
        listener: socket.socket,
        protocol: Callable[["Connection"], asyncio.Protocol],
        tls: Callable[[], ssl.SSLContext | None],
    ) -> None:
        """Until cancelled. `tls` is asked for each connection, since a certificate may be renewed."""
        listener.setblocking(False)
        listener.listen(_BACKLOG)
        with listener:
            async with asyncio.TaskGroup() as handshakes:
                while True:
                    try:
                        accepted, _ = await asyncio.get_running_loop().sock_accept(listener)
                    except OSError as error:
                        logger.warning("could not accept a connection: %s", error)
                        await asyncio.sleep(_RETRY_S)
                        continue
                    await self._make_room()
                    handshakes.create_task(Connection(accepted, self).start(protocol, tls()))

    async def drain(self) -> None:
        """Close each connection once it is idle, and wait until none is left.

        A new connection keeps its time for a first request: clients retry only on one that they had used.
        """
        self.draining = True
        for connection in [connection for connection in self.idle if connection.used]:
            connection.dismiss()
        while self.open:
            self.one_closed.clear()
            await self.one_closed.wait()

    async def _make_room(self) -> None:
        while len(self.open) >= self._most:
            if self.idle:
                next(iter(self.idle)).dismiss()
            self.one_closed.clear()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self.one_closed.wait(), _RETRY_S)


class Connection:
    """Its protocol says when it is `serving`, and when it is `lost`."""

    def __init__(self, accepted: socket.socket, owner: Connections) -> None:
        self._socket = accepted
        self._owner = owner
        self._requests = 0
        self.used = False
        owner.open.add(self)
        self._become_idle(FIRST_REQUEST_S)

    async def start(
        self, protocol: Callable[["Connection"], asyncio.Protocol], tls: ssl.SSLContext | None
    ) -> None:
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            with contextlib.suppress(OSError):  # sandboxed kernels may lack it, which only wastes work
                self._socket.setsockopt(socket.IPPROTO_TCP, _NOTSENT_LOWAT, UNSENT_BYTES)
            transport, _ = await asyncio.get_running_loop().connect_accepted_socket(
                lambda: protocol(self), self._socket, ssl=tls
            )
        except OSError:  # the client hung up, or failed its handshake
            self._socket.close()
            self.lost()
        else:
            if not transport.is_closing():
                transport.set_write_buffer_limits(UNSENT_BYTES)

    @contextlib.contextmanager
    def serving(self, closes_itself: bool = False) -> Iterator[None]:
        """A WebSocket does, with a handshake. Cutting that short could reset it, and lose its last words."""
        self._requests += 1  # a pipelined request begins before the last has quite ended
        self.used = True
        self._end_idling()
        try:
            yield
        finally:
            self._requests -= 1
            if not self._requests and self in self._owner.open:
                self._become_idle(self._owner.idle_timeout_s)
                if self._owner.draining and not closes_itself:
                    self.dismiss()

    def lost(self) -> None:
        self._end_idling()
        self._owner.open.discard(self)
        self._owner.one_closed.set()

    def dismiss(self) -> None:
        """The protocol sees the end of its input, sends what it has left, and closes."""
        del self._owner.idle[self]
        self._shut_down(socket.SHUT_RD)

    def reset_on_close(self, reset: bool) -> None:
        """The kernel does this, so it holds even if the process is killed."""
        with contextlib.suppress(OSError):
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0))

    def _become_idle(self, for_s: float) -> None:
        self._owner.idle[self] = None
        self._deadline = asyncio.get_running_loop().call_later(for_s, self._shut_down, socket.SHUT_RDWR)

    def _end_idling(self) -> None:
        self._owner.idle.pop(self, None)
        self._deadline.cancel()

    def _shut_down(self, how: int) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(how)
