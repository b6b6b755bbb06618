"""POST /v1/audio/speech/batch: several whole files, each of which may fail alone."""

import asyncio
import base64
import contextlib
import json
import uuid
from collections.abc import Iterator
from dataclasses import replace
from typing import IO, Any

from legato.errors import InvalidRequestError, LegatoError
from legato_gateway.api.delivery import describe_dropped
from legato_gateway.api.json_input import parse
from legato_gateway.api.openai.fields import BatchRequest, SpeechRequest
from legato_gateway.api.openai.reader import RequestReader
from legato_gateway.api.openai.shapes import describe_usage, describe_words
from legato_gateway.api.server.reply import Reply
from legato_gateway.api.server.scratch import scratch_file
from legato_gateway.api.server.synthesis import Synthesis
from legato_gateway.gateway import Call
from legato_gateway.request import Caller

_AT_ONCE = 8
"""Enough to fill a model's batch, and few enough to leave room in the queue for others."""


async def speak_batch(reader: RequestReader, batch: BatchRequest, caller: Caller, reply: Reply) -> None:
    items = [(batch.model_extra or {}) | _set_fields(item) for item in batch.items]
    chars = sum(len(item["input"]) for item in items if isinstance(item.get("input"), str))
    if chars > reader.limits.max_text_chars:
        raise InvalidRequestError(
            f"the items hold {chars:,} characters; max_text_chars is {reader.limits.max_text_chars:,}",
            param="items",
        )
    results: dict[int, Synthesis | LegatoError] = {}

    async def work(call: Call, indexes: Iterator[int]) -> None:
        for index in indexes:
            asker = replace(caller, context=str(index))
            results[index] = await _record(reader, call, asker, items[index], files[index])

    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(scratch_file()) for _ in items]
        with contextlib.ExitStack() as streams:
            # The batch takes only the streams that the limits have room for, so its items never refuse each
            # other. With no room at all, each item tries for itself.
            calls = [streams.enter_context(reader.gateway.call()) for _ in items[:_AT_ONCE]]
            reserved = [call for call in calls if call.reserve(caller.identity)]
            indexes = iter(range(len(items)))
            async with asyncio.TaskGroup() as group:
                for call in reserved or calls[:1]:
                    group.create_task(work(call, indexes))
        await _send([results[index] for index in range(len(items))], files, reply)


def _set_fields(item: dict[str, Any]) -> dict[str, Any]:
    return {"voice" if key == "speaker" else key: value for key, value in item.items() if value is not None}


async def _record(
    reader: RequestReader, call: Call, caller: Caller, item: dict[str, Any], file: IO[bytes]
) -> Synthesis | LegatoError:
    try:
        request = parse(SpeechRequest, item)
        setup = await reader.read(request, caller)
        with call.speak(replace(setup.options, whole_file=True)) as utterance:
            synthesis = Synthesis(utterance, setup.encoder(utterance.sample_rate), request.input)
            await synthesis.record(file)
    except LegatoError as error:
        return error
    return synthesis


def _describe(result: Synthesis | LegatoError) -> dict[str, Any]:
    if isinstance(result, LegatoError):
        return {"status": "error", "error": result.message, "code": result.http_status}
    return {
        "status": "success",
        "media_type": result.encoder.media_type,
        "sample_rate": result.encoder.sample_rate,
        "model": result.model_name,
        "usage": describe_usage(result),
        "outcome": result.outcome.value,
        **describe_dropped(result.dropped_chars),
        **({"words": describe_words(result.words)} if result.words else {}),
    }


async def _send(results: list[Synthesis | LegatoError], files: list[IO[bytes]], reply: Reply) -> None:
    """The JSON is written by hand around the audio, which may be too large to hold in memory."""
    succeeded = sum(isinstance(result, Synthesis) for result in results)
    summary = {
        "id": f"speech-batch-{uuid.uuid4().hex}",
        "total": len(results),
        "succeeded": succeeded,
        "failed": len(results) - succeeded,
    }
    reply.headers["Content-Type"] = "application/json"
    await reply.write(_left_open(summary) + b', "results": [')
    for index, (result, file) in enumerate(zip(results, files, strict=True)):
        await reply.write(b", " * (index > 0) + _left_open({"index": index, **_describe(result)}))
        if isinstance(result, Synthesis):
            await reply.write(b', "audio_data": "')
            async for data, audio_s in result.read(file):
                await reply.write(base64.b64encode(data), audio_s)
            await reply.write(b'"')
        await reply.write(b"}")
    await reply.write(b"]}")


def _left_open(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields).removesuffix("}").encode()
