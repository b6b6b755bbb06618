"""A real gRPC server whose Speech service follows a script, for faults that a sound gateway never shows."""

import asyncio
import threading
from contextlib import contextmanager

import grpc

from legato.transport.rpc import SERVER_OPTIONS
from legato.v1 import speech_pb2 as pb
from legato.v1.speech_pb2_grpc import SpeechServicer, add_SpeechServicer_to_server

RATE = 16_000


def audio(data, offset=0, encoding=pb.ENCODING_PCM):
    format = pb.AudioFormat(encoding=encoding, sample_rate=RATE)
    return {"audio": pb.Audio(data=data, format=format, sample_offset=offset)}


def finished(samples, outcome=pb.OUTCOME_COMPLETE):
    return {"finished": pb.Finished(outcome=outcome, samples=samples, seed=7, request_id="r1")}


class ScriptedSpeech(SpeechServicer):
    """`script(request, context)` is an async generator of events. A live call passes its request iterator."""

    def __init__(self):
        self.script = None
        self.address = ""
        self.hung_up = threading.Event()

    async def Synthesize(self, request, context):
        await self._play(pb.SynthesizeResponse, request, context)

    async def SynthesizeLive(self, requests, context):
        await self._play(pb.SynthesizeLiveResponse, requests, context)

    async def _play(self, response, request, context):
        try:
            async for event in self.script(request, context):
                await context.write(response(**event))
        except asyncio.CancelledError:
            self.hung_up.set()
            raise

    def play(self, *events, then_wait=False):
        async def script(request, context):
            self.request, self.metadata = request, dict(context.invocation_metadata())
            for event in events:
                yield event
            if then_wait:
                await asyncio.Event().wait()

        self.script = script


@contextmanager
def background_loop():
    """Gives a function that runs a coroutine on another thread's event loop, and waits for it."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result(120)
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()


@contextmanager
def scripted_speech(run, credentials=None):
    service = ScriptedSpeech()

    async def start():
        server = grpc.aio.server(options=SERVER_OPTIONS)
        add_SpeechServicer_to_server(service, server)
        any_port = "127.0.0.1:0"
        port = (
            server.add_secure_port(any_port, credentials)
            if credentials
            else server.add_insecure_port(any_port)
        )
        service.address = f"127.0.0.1:{port}"
        await server.start()
        return server

    server = run(start())
    try:
        yield service
    finally:
        run(server.stop(None))
