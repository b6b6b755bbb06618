"""A Pipecat agent that is interrupted, and then speaks again. Prints its history, and saves what it played.

python pipecat_agent.py URL KEY REPLY AFTER_S ENCODING RATE AGGREGATION
"""

import asyncio
import json
import re
import sys
import time
from pathlib import Path

from pipecat.frames.frames import (
    EndFrame,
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
from pipecat.services.cartesia.tts import CartesiaTTSService
from pipecat.services.tts_service import TextAggregationMode
from pipecat.transports.base_output import BaseOutputTransport
from pipecat.transports.base_transport import TransportParams
from pipecat.workers.runner import WorkerRunner

url, key, reply, after_s, encoding, rate, aggregation = sys.argv[1:]
BYTES_PER_S = int(rate) * (2 if encoding == "pcm_s16le" else 1)


class Speaker(BaseOutputTransport):
    def __init__(self):
        super().__init__(TransportParams(audio_out_enabled=True))
        self.played = bytearray()
        self._free_at = 0.0

    async def start(self, frame):
        await super().start(frame)
        await self.set_transport_ready(frame)

    async def write_audio_frame(self, frame):
        self._free_at = (self._free_at or time.monotonic()) + len(frame.audio) / BYTES_PER_S
        self.played += frame.audio
        await asyncio.sleep(self._free_at - time.monotonic())
        return True


async def until(condition):
    while not condition():  # noqa: ASYNC110
        await asyncio.sleep(0.01)


async def main():
    tts = CartesiaTTSService(
        url=f"{url.replace('http', 'ws', 1)}/tts/websocket",
        api_key=key,
        settings=CartesiaTTSService.Settings(voice="71a7ad14-091c-4e8e-a314-022ece01c121"),
        encoding=encoding,
        text_aggregation_mode=TextAggregationMode(aggregation),
    )
    speaker, history, errors = Speaker(), LLMContext(), []
    pipeline = Pipeline([tts, speaker, LLMAssistantAggregator(history)])
    worker = PipelineWorker(
        pipeline, params=PipelineParams(audio_out_sample_rate=int(rate)), enable_rtvi=False
    )
    worker.set_reached_upstream_filter((ErrorFrame,))
    worker.add_event_handler("on_frame_reached_upstream", lambda _, frame: errors.append(str(frame)))

    async def write(text):
        await worker.queue_frame(LLMFullResponseStartFrame())
        for token in re.findall(r"\s?\S{1,4}", text):
            await worker.queue_frame(LLMTextFrame(token))
            await asyncio.sleep(0.01)
        await worker.queue_frame(LLMFullResponseEndFrame())

    runner = WorkerRunner()
    await runner.add_workers(worker)
    running = asyncio.create_task(runner.run())
    await write(reply)
    await until(lambda: errors or len(speaker.played) >= float(after_s) * BYTES_PER_S)
    await worker.queue_frame(InterruptionFrame())
    await until(lambda: errors or history.messages)
    played = bytes(speaker.played)
    await write("Yes, go on.")
    await until(lambda: errors or len(history.messages) == 2)
    await worker.queue_frame(EndFrame())
    await running
    assert not errors, errors
    return played, [message["content"] for message in history.messages]


played, history = asyncio.run(main())
Path("played").write_bytes(played)
print(json.dumps(history))
