"""Just enough of `grpc.aio` to join a gateway to stage services in one event loop."""

import asyncio
from collections import deque

import grpc

_LATENCY_S = 0.0005


class Wire(asyncio.Queue):
    """One direction of a call."""

    def __init__(self):
        super().__init__()
        self._in_flight = deque()

    def post(self, message):
        self._in_flight.append(message)  # timers that are due together may fire in any order
        asyncio.get_running_loop().call_later(_LATENCY_S, lambda: self.put_nowait(self._in_flight.popleft()))


class Call:
    """Both ends of a call: the client's object and the service's context."""

    def __init__(self, handler):
        self._requests, self._responses = Wire(), Wire()
        self._serving = asyncio.create_task(self._serve(handler))

    async def write(self, request):
        self._requests.post(request)

    async def read(self):
        if isinstance(response := await self._responses.get(), Exception):
            raise response
        return response

    def cancel(self):
        self._serving.cancel()

    def add_done_callback(self, callback):
        self._serving.add_done_callback(callback)

    async def _serve(self, handler):
        try:
            await handler(self._incoming(), Context(self._responses))
        except grpc.aio.AioRpcError as error:
            self._responses.post(error)
        finally:
            self._responses.post(grpc.aio.EOF)

    async def _incoming(self):
        while True:
            yield await self._requests.get()


class Context:
    def __init__(self, responses=None):
        self._responses = responses

    async def write(self, response):
        self._responses.post(response)

    async def abort(self, status, details, trailers):
        raise grpc.aio.AioRpcError(status, grpc.aio.Metadata(), grpc.aio.Metadata(*trailers), details)


class Channel:
    def __init__(self, service):
        self._service = service

    def unary_unary(self, path, **_):
        return lambda request, metadata: asyncio.create_task(self._handler(path)(request, Context()))

    def unary_stream(self, path, **_):
        return lambda request, metadata: self._handler(path)(request, Context())

    def stream_stream(self, path, **_):
        return lambda metadata: Call(self._handler(path))

    async def close(self):
        await self._service.replica.unload()

    def _handler(self, path):
        return getattr(self._service, path.rpartition("/")[2])
