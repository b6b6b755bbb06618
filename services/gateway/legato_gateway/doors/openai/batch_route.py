"""POST /v1/audio/speech/batch: several whole files, each of which may fail alone."""

import asyncio
import base64
import contextlib
import json
import uuid
from typing import IO, Any

from legato.errors import InvalidRequestError, LegatoError
from legato_gateway.doors.http.reply import Reply
from legato_gateway.doors.openai.fields import BatchRequest, SpeechRequest, parse
from legato_gateway.doors.openai.orders import Desk
from legato_gateway.doors.openai.synthesis import scratch_file, synthesize

_AT_ONCE = 8
"""Enough to fill a model's batch, and few enough to leave room in the queue for others."""
_PIECE_BYTES = 3 << 17  # a multiple of three, so that pieces of base64 join without padding


async def speak_batch(desk: Desk, batch: BatchRequest, reply: Reply) -> None:
    items = [(batch.model_extra or {}) | _set_fields(item) for item in batch.items]
    chars = sum(len(item["input"]) for item in items if isinstance(item.get("input"), str))
    if chars > desk.limits.max_text_chars:
        raise InvalidRequestError(
            f"the items hold {chars:,} characters; max_text_chars is {desk.limits.max_text_chars:,}",
            param="items",
        )
    turns = asyncio.Semaphore(_AT_ONCE)
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(scratch_file()) for _ in items]
        async with asyncio.TaskGroup() as group:
            tasks = [
                group.create_task(_record(desk, *pair, turns)) for pair in zip(items, files, strict=True)
            ]
        await _send([task.result() for task in tasks], files, reply)


def _set_fields(item: dict[str, Any]) -> dict[str, Any]:
    return {"voice" if key == "speaker" else key: value for key, value in item.items() if value is not None}


async def _record(
    desk: Desk, item: dict[str, Any], file: IO[bytes], turns: asyncio.Semaphore
) -> dict[str, Any]:
    try:
        async with turns:
            request = parse(SpeechRequest, item)
            order = await desk.take(request)
            async with synthesize(desk.gateway, order, request.input, whole_file=True) as synthesis:
                await synthesis.record(file)
    except LegatoError as error:
        return {"status": "error", "error": error.message, "code": error.http_status}
    return {
        "status": "success",
        "media_type": order.encoding.media_type,
        "sample_rate": synthesis.encoder.sample_rate,
        "usage": synthesis.usage,
        "outcome": synthesis.outcome.value,
    }


async def _send(results: list[dict[str, Any]], files: list[IO[bytes]], reply: Reply) -> None:
    """The JSON is written by hand around the audio, which may be too large to hold in memory."""
    succeeded = sum(result["status"] == "success" for result in results)
    summary = {
        "id": f"speech-batch-{uuid.uuid4().hex}",
        "total": len(results),
        "succeeded": succeeded,
        "failed": len(results) - succeeded,
    }
    reply.headers["Content-Type"] = "application/json"
    await reply.write(_left_open(summary) + b', "results": [')
    for index, (result, file) in enumerate(zip(results, files, strict=True)):
        await reply.write(b", " * (index > 0) + _left_open({"index": index, **result}))
        if result["status"] == "success":
            await reply.write(b', "audio_data": "')
            while data := await asyncio.to_thread(file.read, _PIECE_BYTES):
                await reply.write(base64.b64encode(data))
            await reply.write(b'"')
        await reply.write(b"}")
    await reply.write(b"]}")


def _left_open(fields: dict[str, Any]) -> bytes:
    return json.dumps(fields).removesuffix("}").encode()
