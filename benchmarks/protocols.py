"""What each protocol adds to the time to first audio, and how soon a cancel takes effect.

    python -m benchmarks.protocols [--sentences N]

One Piper server, real sockets, warm connections. The protocols take turns on each sentence, with one seed,
and each is compared with gRPC on that sentence. First audio is the first bytes that decode to sound.
"""

import argparse
import asyncio
import json
import random
import statistics
import time
import uuid
from collections import defaultdict
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

import av
import grpc
import httpx
from websockets.asyncio.client import ClientConnection, connect
from wyoming.client import AsyncTcpClient
from wyoming.tts import Synthesize

from legato.bench import SENTENCES, percentile
from legato.v1 import speech_pb2 as pb
from legato.v1.speech_pb2_grpc import SpeechStub
from tests.support.deployments import serve_pipeline
from tests.support.listeners import SEEDED, wyoming_address

SETTLE_S = 0.12
"""Lets the stages finish the step that they were in when the last stream hung up."""
MP3_DELAY_SAMPLES = 1105
ELEVENLABS = "/v1/text-to-speech/default"
DEEPGRAM = "/v1/speak?encoding=linear16&container=none&sample_rate=22050"
Live = pb.SynthesizeLiveRequest


async def first_over_grpc(stub: SpeechStub, text: str) -> float:
    began = time.perf_counter()
    call = stub.Synthesize(pb.SynthesizeRequest(text=text, options=pb.SpeechOptions(seed=1)))
    await call.read()
    elapsed = time.perf_counter() - began
    call.cancel()
    return elapsed


async def first_over_http(client: httpx.AsyncClient, text: str, **fields: Any) -> float:
    decoder = av.CodecContext.create("mp3", "r") if fields["response_format"] == "mp3" else None
    await client.get("/health")  # hanging up closed the last connection
    samples, began = 0, time.perf_counter()
    async with client.stream(
        "POST", "/v1/audio/speech", json={"input": text, "seed": 1, **fields}
    ) as response:
        async for data in response.raise_for_status().aiter_raw():
            if decoder:
                samples += sum(
                    frame.samples for packet in decoder.parse(data) for frame in decoder.decode(packet)
                )
            if not decoder or samples > MP3_DELAY_SAMPLES:
                return time.perf_counter() - began
    raise RuntimeError("no audio came")


async def start_on_socket(socket: ClientConnection, text: str) -> None:
    await socket.send(json.dumps({"type": "input.text", "text": text}))
    await socket.send('{"type": "input.done"}')
    while isinstance(await socket.recv(), str):
        pass


async def cancel_on_socket(socket: ClientConnection) -> None:
    await socket.send('{"type": "input.cancel"}')
    while isinstance(frame := await socket.recv(), bytes) or json.loads(frame)["type"] != "session.cancelled":
        pass


async def first_over_socket(socket: ClientConnection, text: str) -> float:
    began = time.perf_counter()
    await start_on_socket(socket, text)
    elapsed = time.perf_counter() - began
    await cancel_on_socket(socket)
    return elapsed


async def first_over_cartesia(socket: ClientConnection, text: str) -> float:
    context_id, began = uuid.uuid4().hex, time.perf_counter()
    await socket.send(json.dumps({"context_id": context_id, "transcript": text, "add_timestamps": True}))
    while (event := json.loads(await socket.recv()))["context_id"] != context_id or "data" not in event:
        pass
    elapsed = time.perf_counter() - began
    await socket.send(json.dumps({"context_id": context_id, "cancel": True}))
    await socket.send(json.dumps({"context_id": "marker", "transcript": ""}))
    while json.loads(await socket.recv())["context_id"] != "marker":  # or the next turn would time these
        pass
    return elapsed


async def first_over_post(client: httpx.AsyncClient, path: str, field: str, text: str) -> float:
    await client.get("/health")
    began = time.perf_counter()
    async with client.stream("POST", path, json={field: text}) as response:
        response.raise_for_status()
        async for data in response.aiter_lines() if path == "/tts/sse" else response.aiter_raw():
            if isinstance(data, bytes) or data.startswith("data: "):
                return time.perf_counter() - began
    raise RuntimeError("no audio came")


async def first_over_elevenlabs(socket: ClientConnection, text: str) -> float:
    context_id, began = uuid.uuid4().hex, time.perf_counter()
    await socket.send(json.dumps({"context_id": context_id, "text": text, "close_context": True}))
    event = json.loads(await socket.recv())
    elapsed = time.perf_counter() - began
    await socket.send(json.dumps({"context_id": context_id, "close_context": True}))  # twice cancels it
    while not event["isFinal"]:
        event = json.loads(await socket.recv())
    return elapsed


async def first_over_deepgram(socket: ClientConnection, text: str) -> float:
    began = time.perf_counter()
    await socket.send(json.dumps({"type": "Speak", "text": text}))
    await socket.send('{"type": "Flush"}')
    while isinstance(await socket.recv(), str):
        pass
    elapsed = time.perf_counter() - began
    await socket.send('{"type": "Clear"}')
    while isinstance(frame := await socket.recv(), bytes) or json.loads(frame)["type"] != "Cleared":
        pass
    return elapsed


async def first_over_wyoming(address: tuple[str, int], text: str) -> float:
    """Home Assistant connects for each reply, so that is timed too."""
    began = time.perf_counter()
    async with AsyncTcpClient(*address) as client:
        await client.write_event(Synthesize(text).event())
        while not (await client.read_event()).payload:
            pass
        return time.perf_counter() - began


async def silence_over_socket(socket: ClientConnection, after_s: float) -> float:
    await start_on_socket(socket, " ".join(SENTENCES))
    await asyncio.sleep(after_s)
    began = time.perf_counter()
    await cancel_on_socket(socket)
    return time.perf_counter() - began


async def silence_over_grpc(stub: SpeechStub, stop: Live, answer: str, after_s: float) -> float:
    call = stub.SynthesizeLive()
    await call.write(Live(text=" ".join(SENTENCES)))
    await call.read()
    await asyncio.sleep(after_s)
    began = time.perf_counter()
    await call.write(stop)
    while not (await call.read()).HasField(answer):
        pass
    elapsed = time.perf_counter() - began
    call.cancel()
    return elapsed


async def take_turns(
    protocols: dict[str, Callable[[Any], Awaitable[float]]], arguments: list[Any]
) -> dict[str, list[float]]:
    """Milliseconds for each protocol, on each argument but the first, which warms up."""
    rng, times = random.Random(0), defaultdict(list)
    for argument in arguments:
        for name in rng.sample(list(protocols), len(protocols)):
            times[name].append(1000 * await protocols[name](argument))
            await asyncio.sleep(SETTLE_S)
    return {name: times[name][1:] for name in protocols}


async def measure(grpc_address: str, http_url: str, wyoming: tuple[str, int], sentences: int) -> None:
    ws_url = f"ws{http_url.removeprefix('http')}"
    async with (
        grpc.aio.insecure_channel(grpc_address) as channel,
        httpx.AsyncClient(base_url=http_url, timeout=60) as client,
        connect(f"{ws_url}/v1/audio/speech/stream") as socket,
        connect(f"{ws_url}/tts/websocket") as cartesia,
        connect(f"{ws_url}{ELEVENLABS}/multi-stream-input?output_format=pcm_22050") as elevenlabs,
        connect(f"{ws_url}{DEEPGRAM}") as deepgram,
    ):
        stub = SpeechStub(channel)
        config = {"type": "session.config", "response_format": "pcm", "stream_audio": True, "seed": 1}
        await socket.send(json.dumps(config))
        protocols = {
            "gRPC pcm": partial(first_over_grpc, stub),
            "HTTP pcm": partial(first_over_http, client, response_format="pcm"),
            "HTTP pcm, 24 kHz": partial(first_over_http, client, response_format="pcm", model="tts-1"),
            "HTTP mp3": partial(first_over_http, client, response_format="mp3", model="tts-1"),
            "WebSocket pcm": partial(first_over_socket, socket),
            "Cartesia WebSocket": partial(first_over_cartesia, cartesia),
            "Cartesia bytes": partial(first_over_post, client, "/tts/bytes", "transcript"),
            "Cartesia SSE": partial(first_over_post, client, "/tts/sse", "transcript"),
            "ElevenLabs stream": partial(
                first_over_post, client, f"{ELEVENLABS}/stream?output_format=pcm_22050", "text"
            ),
            "ElevenLabs WebSocket": partial(first_over_elevenlabs, elevenlabs),
            "Deepgram HTTP": partial(first_over_post, client, DEEPGRAM, "text"),
            "Deepgram WebSocket": partial(first_over_deepgram, deepgram),
            "Wyoming": partial(first_over_wyoming, wyoming),
        }
        first = await take_turns(protocols, [SENTENCES[-1], *SENTENCES[:sentences]])
        cancels = {
            "gRPC Cancel": partial(silence_over_grpc, stub, Live(cancel=pb.Cancel()), "finished"),
            "gRPC Interrupt": partial(silence_over_grpc, stub, Live(interrupt=pb.Interrupt()), "interrupted"),
            "WebSocket": partial(silence_over_socket, socket),
        }
        silence = await take_turns(cancels, [0.3 * turn / sentences for turn in range(sentences + 1)])

    print(f"{'First audio, ms':20}{'median':>8}{'over gRPC':>11}")
    for name, times in first.items():
        extra = statistics.median(
            ours - theirs for ours, theirs in zip(times, first["gRPC pcm"], strict=True)
        )
        print(f"{name:20}{statistics.median(times):8.1f}{extra:+11.1f}")
    print(f"\n{'Cancel to silence':20}{'median':>8}{'p95':>11}")
    for name, times in silence.items():
        print(f"{name:20}{statistics.median(times):8.1f}{percentile(times, 95):11.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--sentences", type=int, default=len(SENTENCES))
    sentences = parser.parse_args().sentences
    with serve_pipeline("piper", "--wyoming-port", 0, **SEEDED) as server:
        asyncio.run(measure(server.grpc_address, server.http_url, wyoming_address(server), sentences))


if __name__ == "__main__":
    main()
