"""A response whose status waits for its first bytes, and whose work stops when the client hangs up."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from fastapi import Request, Response
from starlette.types import Receive, Scope, Send

from legato.deploy.plan import Limits
from legato.errors import LegatoError
from legato_gateway.api.json_input import M, parse, read_object
from legato_gateway.api.server.errors import REQUEST_ID_HEADER, error_response
from legato_gateway.idle import IdleTimer
from legato_gateway.request import Caller

log = logging.getLogger(__name__)


class Reply:
    """`headers` may be changed until the first write, which sends them with a 200."""

    def __init__(self, send: Send, idle_timeout_s: float) -> None:
        self.headers = {"X-Accel-Buffering": "no"}  # or nginx would take a stream as fast as it is made
        self.started = False
        self._send = send
        self._idle = IdleTimer(idle_timeout_s)
        self._held = b""

    async def write(self, data: bytes, audio_s: float = 0.0, *, last: bool = False) -> None:
        data, self._held = self._held + data, b""
        async with self._idle.waiting("read its audio", audio_s):
            if not self.started:
                self.started = True
                headers = [(name.lower().encode(), value.encode()) for name, value in self.headers.items()]
                await self._send({"type": "http.response.start", "status": 200, "headers": headers})
            await self._send({"type": "http.response.body", "body": data, "more_body": not last})

    async def write_event(self, event: dict[str, Any], audio_s: float = 0.0) -> None:
        """A server-sent event."""
        self.hold_event(event)
        await self.write(b"", audio_s)

    def hold_event(self, event: dict[str, Any]) -> None:
        """It goes out with the next write, since a 200 means that there is audio."""
        self.headers["Content-Type"] = "text/event-stream"
        self._held += f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


class _LazyResponse(Response):
    """Runs `produce`. An error becomes the status if nothing has been sent, and breaks the connection if not:
    clients take a body that ends cleanly for the whole speech, whatever it says."""

    def __init__(self, produce: Callable[[Reply], Awaitable[None]], idle_timeout_s: float) -> None:
        super().__init__()
        self._produce = produce
        self._idle_timeout_s = idle_timeout_s

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with asyncio.TaskGroup() as group:
            work = group.create_task(self._respond(scope, receive, send))
            watch = group.create_task(_until_hang_up(receive))
            work.add_done_callback(lambda _: watch.cancel())
            watch.add_done_callback(lambda _: work.cancel())

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        reply = Reply(send, self._idle_timeout_s)
        try:
            await self._produce(reply)
            await reply.write(b"", last=True)
        except LegatoError as error:
            request_id = reply.headers.get(REQUEST_ID_HEADER)
            if reply.started:
                # The server closes a connection whose response is left unfinished.
                log.warning("request %s failed in mid-stream: %s", request_id, error.message)
            else:
                headers = {REQUEST_ID_HEADER: request_id} if request_id else None
                await error_response(error, scope, headers)(scope, receive, send)


async def _until_hang_up(receive: Receive) -> None:
    while (await receive())["type"] != "http.disconnect":
        pass


async def answer(
    request: Request, kind: type[M], produce: Callable[[M, Caller, Reply], Awaitable[None]], limits: Limits
) -> Response:
    """The body is parsed here, not by FastAPI, so that a bare `curl -d` works and errors have one shape."""
    fields = parse(kind, await read_object(await request.body(), limits))
    return _LazyResponse(partial(produce, fields, request.state.caller), limits.idle_timeout_s)
