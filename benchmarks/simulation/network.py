"""Just enough of `grpc.aio` to join a gateway to stage services in one event loop."""

import asyncio
from collections import deque

import grpc


class Wire(asyncio.Queue):
    """One direction of a call, from one process's event loop to another's."""

    def __init__(self, machine, sender, receiver):
        super().__init__()
        self._machine, self._sender, self._receiver = machine, sender, receiver
        self._loop = asyncio.get_running_loop()
        self._in_flight = deque()  # timers that are due together may fire in any order

    async def post(self, message, items):
        await asyncio.sleep(self._sender.spend(self._machine.message_s))
        self._in_flight.append(message)
        self._loop.call_later(self._machine.latency_s, self._arrive, items)

    def _arrive(self, items):
        delay_s = self._receiver.spend(self._machine.message_s + items * self._machine.item_s)
        self._loop.call_later(delay_s, lambda: self.put_nowait(self._in_flight.popleft()))


class Stream:
    """The client's end of a bidirectional call."""

    def __init__(self, handler, metadata, machine, client, server):
        self._requests, self._responses = Wire(machine, client, server), Wire(machine, server, client)
        self._serving = asyncio.create_task(handler(self._incoming(), Context(metadata, self._responses)))
        self._serving.add_done_callback(lambda task: task.cancelled() or task.result())

    async def write(self, request):
        await self._requests.post(request, len(request.commands))

    async def read(self):
        return await self._responses.get()

    def cancel(self):
        self._serving.cancel()

    async def _incoming(self):
        while True:
            yield await self._requests.get()


class Context:
    """The service's end of a call."""

    def __init__(self, metadata, responses=None):
        self._metadata, self._responses = metadata, responses

    def invocation_metadata(self):
        return self._metadata

    async def write(self, response):
        await self._responses.post(response, len(response.replies))

    async def abort(self, status, details, trailers):
        raise grpc.aio.AioRpcError(status, grpc.aio.Metadata(), grpc.aio.Metadata(*trailers), details)


class Channel:
    def __init__(self, service, *ends):
        """`ends` are the machine, the gateway's host and the stage's."""
        self._service, self._ends = service, ends

    def unary_unary(self, path, **_):
        return lambda request, metadata: asyncio.create_task(self._handler(path)(request, Context(metadata)))

    def stream_stream(self, path, **_):
        return lambda metadata: Stream(self._handler(path), metadata, *self._ends)

    async def close(self):
        await self._service.replica.unload()

    def _handler(self, path):
        return getattr(self._service, path.rpartition("/")[2])
