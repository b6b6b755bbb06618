"""POST /v1/text-to-speech/{voice_id}: a whole text, as audio or as JSON with times, streamed or not."""

import asyncio
import base64
import json
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Any

from fastapi import FastAPI, Request, Response

from legato_gateway.api.delivery import SOCKET_PIECE_S, NewEncoder
from legato_gateway.api.elevenlabs.alignment import Aligner, audio_with_words
from legato_gateway.api.elevenlabs.fields import FormatQuery, SpeechRequest
from legato_gateway.api.json_input import parse
from legato_gateway.api.server.reply import Reply, answer
from legato_gateway.api.server.scratch import scratch_file
from legato_gateway.api.server.synthesis import send_file, send_stream, synthesize
from legato_gateway.gateway import Gateway
from legato_gateway.request import Caller, SpeechOptions, Word

_Send = Callable[[Gateway, SpeechOptions, NewEncoder, str, Reply], Awaitable[None]]


def add_speech_routes(app: FastAPI, gateway: Gateway) -> None:
    async def speak(request: Request, voice: str, wanted: FormatQuery, send: _Send) -> Response:
        async def produce(fields: SpeechRequest, caller: Caller, reply: Reply) -> None:
            options = fields.read(voice, gateway.plan, caller, fields.voice_settings.speed)
            await send(gateway, options, wanted.new_encoder, fields.text, reply)

        return await answer(request, SpeechRequest, produce, gateway.plan.limits)

    @app.post("/v1/text-to-speech/{voice_id}")
    async def convert(voice_id: str, request: Request) -> Response:
        wanted = parse(FormatQuery, dict(request.query_params))
        return await speak(
            request, voice_id, wanted, send_file if wanted.encoding.states_length else send_stream
        )

    @app.post("/v1/text-to-speech/{voice_id}/with-timestamps")
    async def convert_with_timestamps(voice_id: str, request: Request) -> Response:
        return await speak(request, voice_id, parse(FormatQuery, dict(request.query_params)), _send_object)

    @app.post("/v1/text-to-speech/{voice_id}/stream")
    async def stream(voice_id: str, request: Request) -> Response:
        return await speak(request, voice_id, _streamable(request), send_stream)

    @app.post("/v1/text-to-speech/{voice_id}/stream/with-timestamps")
    async def stream_with_timestamps(voice_id: str, request: Request) -> Response:
        return await speak(request, voice_id, _streamable(request), _send_lines)


def _streamable(request: Request) -> FormatQuery:
    wanted = parse(FormatQuery, dict(request.query_params))
    wanted.require_streamable()
    return wanted


async def _send_lines(
    gateway: Gateway, options: SpeechOptions, new_encoder: NewEncoder, text: str, reply: Reply
) -> None:
    """One JSON object a line. The lines are short, because aiohttp refuses a long one.

    The last word comes last, and lasts until the audio ends: Pipecat times its next sentence from there.
    """
    aligner, reply.headers["Content-Type"] = Aligner(), "application/json"

    async def write(audio: bytes, audio_s: float, words: list[Word]) -> None:
        line = {"audio_base64": base64.b64encode(audio).decode(), **_alignments(aligner, words)}
        await reply.write(json.dumps(line).encode() + b"\n", audio_s)

    text_end, total_s, last = len(text.rstrip()), 0.0, None
    async with synthesize(gateway, replace(options, word_timestamps=True), new_encoder, text) as synthesis:
        synthesis.set_headers(reply)
        async for piece, words in audio_with_words(synthesis.events(SOCKET_PIECE_S)):
            if words and words[-1].text_end == text_end:
                last = words.pop()
            total_s += piece.duration_s
            await write(piece.data, piece.duration_s, words)
    if last:
        await write(b"", 0.0, [replace(last, end_s=total_s)])


async def _send_object(
    gateway: Gateway, options: SpeechOptions, new_encoder: NewEncoder, text: str, reply: Reply
) -> None:
    """The JSON is written by hand around the audio, which may be too large to hold in memory."""
    options = replace(options, word_timestamps=True, whole_file=True)
    reply.headers["Content-Type"] = "application/json"
    with scratch_file() as file:
        async with synthesize(gateway, options, new_encoder, text) as synthesis:
            synthesis.set_headers(reply)
            await synthesis.record(file)
        await reply.write(await asyncio.to_thread(_opening, synthesis.words))
        async for data, audio_s in synthesis.read(file):
            await reply.write(base64.b64encode(data), audio_s)
        await reply.write(b'"}')


def _opening(words: list[Word]) -> bytes:
    # Unlike `json.dumps`, this lets the event loop run while it writes a long text's times.
    fields = "".join(json.JSONEncoder().iterencode(_alignments(Aligner(), words)))
    return f'{fields.removesuffix("}")}, "audio_base64": "'.encode()


def _alignments(aligner: Aligner, words: list[Word]) -> dict[str, Any]:
    return dict.fromkeys(("alignment", "normalized_alignment"), aligner.in_seconds(words))
