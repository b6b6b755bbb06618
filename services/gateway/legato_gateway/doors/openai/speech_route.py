"""POST /v1/audio/speech: raw bytes as they are made, server-sent events, or a whole file."""

import asyncio
import base64

from legato.errors import LegatoError
from legato_gateway.doors.delivery import MAX_PIECE_BYTES
from legato_gateway.doors.http.errors import REQUEST_ID_HEADER, describe_error
from legato_gateway.doors.http.reply import Reply
from legato_gateway.doors.openai.fields import SpeechRequest
from legato_gateway.doors.openai.orders import Desk, Order
from legato_gateway.doors.openai.synthesis import Synthesis, scratch_file, synthesize


async def speak(desk: Desk, request: SpeechRequest, reply: Reply) -> None:
    order = await desk.take(request)
    mode = request.stream_format or ("sse" if request.stream else None)
    if mode is None and order.encoding.states_length:
        await _send_file(desk, order, request.input, reply)
        return
    async with synthesize(desk.gateway, order, request.input, whole_file=False) as synthesis:
        reply.headers |= _headers(synthesis) | {"X-Accel-Buffering": "no"}
        if mode == "sse":
            await _send_events(synthesis, reply)
        else:
            async for data in synthesis.stream():
                await reply.write(data)


async def _send_file(desk: Desk, order: Order, text: str, reply: Reply) -> None:
    with scratch_file() as file:
        async with synthesize(desk.gateway, order, text, whole_file=True) as synthesis:
            reply.headers |= _headers(synthesis)
            size = await synthesis.record(file)
        usage = synthesis.usage
        reply.headers |= {
            "Content-Length": str(size),
            "X-Legato-Outcome": synthesis.outcome.value,
            **{
                f"X-VLLM-OMNI-{kind}-TOKENS": str(usage[f"{kind}_tokens"])
                for kind in ("input", "output", "total")
            },
        }
        while data := await asyncio.to_thread(file.read, MAX_PIECE_BYTES):
            await reply.write(data)


async def _send_events(synthesis: Synthesis, reply: Reply) -> None:
    reply.headers["Content-Type"] = "text/event-stream"
    encoding = synthesis.encoder.encoding.value
    try:
        async for data in synthesis.stream():
            await reply.write_event(
                "speech.audio.delta", audio=base64.b64encode(data).decode(), response_format=encoding
            )
    except LegatoError as error:
        if reply.started:
            discard = {"partial_audio": True, "action": "discard"}
            await reply.write_event("speech.audio.error", error=describe_error(error) | discard)
        raise
    await reply.write_event("speech.audio.done", usage=synthesis.usage, outcome=synthesis.outcome.value)


def _headers(synthesis: Synthesis) -> dict[str, str]:
    return {
        "Content-Type": synthesis.encoder.encoding.media_type,
        "Cache-Control": "no-store",
        REQUEST_ID_HEADER: synthesis.speech.request_id,
        "X-Legato-Sample-Rate": str(synthesis.encoder.sample_rate),
        "X-Legato-Seed": str(synthesis.speech.seed),
    }
