"""The wait inside gRPC, which no handler can see for itself."""

import asyncio
import time

import grpc

from legato.v1 import speech_pb2 as pb
from legato.v1 import speech_pb2_grpc
from legato_gateway.api.grpc.accept_queue import AcceptQueue


async def test_calls_that_queue_behind_a_busy_loop_are_known_to_have_waited():
    server, waits_s = grpc.aio.server(), []
    queue, port = AcceptQueue(server), server.add_insecure_port("127.0.0.1:0")

    class Slow(speech_pb2_grpc.SpeechServicer):
        async def GetInfo(self, request, context):
            waits_s.append(queue.note_call())
            time.sleep(0.005)  # noqa: ASYNC251 - a busy loop is the point
            return pb.GetInfoResponse()

    speech_pb2_grpc.add_SpeechServicer_to_server(Slow(), queue.server)
    await server.start()
    async with grpc.aio.insecure_channel(f"127.0.0.1:{port}", [("grpc.enable_http_proxy", 0)]) as channel:
        stub = speech_pb2_grpc.SpeechStub(channel)
        await asyncio.gather(*(stub.GetInfo(pb.GetInfoRequest()) for _ in range(100)))
    await server.stop(1)
    assert waits_s[0] == 0
    assert waits_s[-1] >= 80 * 0.005
