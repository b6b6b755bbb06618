"""Pipecat's services in a pipeline, with their reconnection off."""

import asyncio
import contextlib
import re
import time

import aiohttp
from pipecat.frames.frames import (
    ErrorFrame,
    InterruptionFrame,
    LLMFullResponseEndFrame,
    LLMFullResponseStartFrame,
    LLMTextFrame,
)
from pipecat.pipeline.pipeline import Pipeline
from pipecat.pipeline.worker import PipelineParams, PipelineWorker
from pipecat.processors.aggregators.llm_context import LLMContext
from pipecat.processors.aggregators.llm_response_universal import LLMAssistantAggregator
from pipecat.services.cartesia.tts import CartesiaHttpTTSService, CartesiaTTSService
from pipecat.services.deepgram.tts import DeepgramHttpTTSService, DeepgramTTSService
from pipecat.services.elevenlabs.tts import ElevenLabsHttpTTSService, ElevenLabsTTSService
from pipecat.services.tts_service import TextAggregationMode
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.workers.runner import WorkerRunner

HOSTED_VOICES = {
    "cartesia": "71a7ad14-091c-4e8e-a314-022ece01c121",
    "elevenlabs": "21m00Tcm4TlvDq8ikWAM",
    "deepgram": "aura-2-helena-en",
}


def service(route, url, key, voice, http):
    socket_url, once = url.replace("http", "ws", 1), {"reconnect_on_error": False}
    over_http = {"base_url": url, "aiohttp_session": http}
    cartesia = {"url": f"{socket_url}/tts/websocket", **once}
    by_token = {"text_aggregation_mode": TextAggregationMode.TOKEN}
    kind, options = {
        "cartesia": (CartesiaTTSService, cartesia),
        "cartesia telephone": (CartesiaTTSService, cartesia | by_token | {"encoding": "pcm_mulaw"}),
        "cartesia http": (CartesiaHttpTTSService, over_http),
        "elevenlabs": (ElevenLabsTTSService, {"url": socket_url, **once}),
        "elevenlabs tokens": (ElevenLabsTTSService, {"url": socket_url, **once, **by_token}),
        "elevenlabs http": (ElevenLabsHttpTTSService, over_http),
        "deepgram": (DeepgramTTSService, {"base_url": socket_url, **once}),
        "deepgram http": (DeepgramHttpTTSService, over_http),
    }[route]
    return kind(
        api_key=key, settings=kind.Settings(voice=voice or HOSTED_VOICES[route.split()[0]]), **options
    )


class Speaker(BaseOutputTransport):
    """Stands in for a transport. It plays in real time."""

    def __init__(self, bytes_per_s):
        super().__init__(TransportParams(audio_out_enabled=True))
        self.played = bytearray()
        self.bytes_per_s = bytes_per_s
        self._free_at = 0.0

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame):
        self._free_at = (self._free_at or time.monotonic()) + len(frame.audio) / self.bytes_per_s
        self.played += frame.audio
        await asyncio.sleep(self._free_at - time.monotonic())
        return True


class Agent:
    def __init__(self, tts, rate, bytes_per_s):
        self.speaker, self.context, self._errors = Speaker(bytes_per_s), LLMContext(), []
        self.worker = PipelineWorker(
            Pipeline([tts, self.speaker, LLMAssistantAggregator(self.context)]),
            params=PipelineParams(audio_out_sample_rate=rate),
            enable_rtvi=False,
        )
        self.worker.set_reached_upstream_filter((ErrorFrame,))
        self.worker.add_event_handler(
            "on_frame_reached_upstream", lambda _, frame: self._errors.append(frame)
        )
        tts.add_event_handler("on_error", lambda _, frame: self._errors.append(frame))

    async def write(self, text):
        await self.worker.queue_frame(LLMFullResponseStartFrame())
        for token in re.findall(r"\s?\S{1,4}", text):
            await self.worker.queue_frame(LLMTextFrame(token))
            await asyncio.sleep(0.01)
        await self.worker.queue_frame(LLMFullResponseEndFrame())

    async def until(self, condition):
        while not (self._errors or condition()):  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        if self._errors:
            raise RuntimeError(self._errors[0].error)


@contextlib.asynccontextmanager
async def running(route, url, key, voice, rate, bytes_per_s):
    async with aiohttp.ClientSession() as http:
        agent, runner = Agent(service(route, url, key, voice, http), rate, bytes_per_s), WorkerRunner()
        await runner.add_workers(agent.worker)
        task = asyncio.create_task(runner.run())
        try:
            yield agent
        finally:
            await agent.worker.cancel()
            await task


async def speak(route, url, key, voice, text):
    async with running(route, url, key, voice, 24_000, bytes_per_s=float("inf")) as agent:
        await agent.write(text)
        await agent.until(lambda: agent.context.messages)
        return {"audio": bytes(agent.speaker.played), "rate": 24_000}


async def interrupt(route, url, key, text, after_s):
    """Interrupts an agent, which then speaks again. Gives what it played until then, and its history."""
    rate, bytes_per_s = (8000, 8000) if route.endswith("telephone") else (24_000, 48_000)
    async with running(route, url, key, None, rate, bytes_per_s) as agent:
        await agent.write(text)
        await agent.until(lambda: len(agent.speaker.played) >= after_s * bytes_per_s)
        await agent.worker.queue_frame(InterruptionFrame())
        await agent.until(lambda: agent.context.messages)
        played = bytes(agent.speaker.played)
        await agent.write("Yes, go on.")
        await agent.until(lambda: len(agent.context.messages) == 2)
        return {
            "audio": played,
            "rate": rate,
            "history": [said["content"] for said in agent.context.messages],
        }
