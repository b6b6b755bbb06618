"""POST /v1/audio/speech: raw bytes as they are made, server-sent events, or a whole file."""

import base64
from dataclasses import replace

from legato.errors import InvalidRequestError, LegatoError
from legato_gateway.api.delivery import describe_dropped
from legato_gateway.api.openai.fields import SpeechRequest
from legato_gateway.api.openai.reader import RequestReader
from legato_gateway.api.openai.shapes import PARTIAL_AUDIO, describe_usage, describe_words
from legato_gateway.api.server.errors import describe_error
from legato_gateway.api.server.reply import Reply
from legato_gateway.api.server.synthesis import Synthesis, send_file, synthesize
from legato_gateway.request import Caller, Words


async def speak(reader: RequestReader, request: SpeechRequest, caller: Caller, reply: Reply) -> None:
    mode = request.stream_format or ("sse" if request.stream else None)
    if request.word_timestamps and mode != "sse":
        raise InvalidRequestError(
            "plain audio has no place for word_timestamps: add `stream_format: sse`", param="word_timestamps"
        )
    setup = await reader.read(request, caller)
    if mode is None and setup.encoding.states_length:
        await send_file(reader.gateway, setup.options, setup.encoder, request.input, reply)
        return
    options = replace(setup.options, reports_outcome=mode == "sse")
    async with synthesize(reader.gateway, options, setup.encoder, request.input) as synthesis:
        await (_send_events(synthesis, reply) if mode == "sse" else synthesis.stream(reply))


async def _send_events(synthesis: Synthesis, reply: Reply) -> None:
    synthesis.set_headers(reply)
    delta = {"type": "speech.audio.delta", "response_format": synthesis.encoder.encoding.value}
    try:
        async for event in synthesis.events():
            if isinstance(event, Words):
                reply.hold_event({"type": "speech.audio.words", "words": describe_words(event.words)})
            else:
                await reply.write_event(
                    delta | {"audio": base64.b64encode(event.data).decode()}, event.duration_s
                )
    except LegatoError as error:
        if reply.started:
            await reply.write_event(
                {"type": "speech.audio.error", "error": describe_error(error) | PARTIAL_AUDIO}
            )
        raise
    await reply.write_event(
        {"type": "speech.audio.done", "usage": describe_usage(synthesis), "outcome": synthesis.outcome.value}
        | {"model": synthesis.model_name}
        | describe_dropped(synthesis.dropped_chars)
    )
