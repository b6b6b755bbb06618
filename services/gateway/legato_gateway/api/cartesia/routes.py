"""Cartesia's routes."""

from datetime import UTC, datetime
from functools import partial
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.responses import JSONResponse

from legato.errors import InvalidRequestError, LegatoError
from legato_gateway.api.cartesia.fields import Clone, GenerationRequest, TokenRequest, VoiceQuery
from legato_gateway.api.cartesia.responses import Responses
from legato_gateway.api.cartesia.socket_route import converse
from legato_gateway.api.catalog import ListedVoice, find_voice, usable_voices
from legato_gateway.api.json_input import parse, read_object
from legato_gateway.api.server.errors import REQUEST_ID_HEADER
from legato_gateway.api.server.reply import Reply, answer
from legato_gateway.api.server.synthesis import send_file, send_stream, synthesize
from legato_gateway.api.server.upload import read_upload
from legato_gateway.gateway import Gateway
from legato_gateway.keys import issue_token
from legato_gateway.request import Caller, Words


def add_cartesia_routes(app: FastAPI, gateway: Gateway) -> None:
    @app.websocket("/tts/websocket")
    async def websocket(socket: WebSocket) -> None:
        await converse(gateway, socket)

    @app.post("/tts/bytes")
    async def as_bytes(request: Request) -> Response:
        return await answer(request, GenerationRequest, partial(_send_bytes, gateway), gateway.plan.limits)

    @app.post("/tts/sse")
    async def as_events(request: Request) -> Response:
        return await answer(request, GenerationRequest, partial(_send_events, gateway), gateway.plan.limits)

    @app.get("/voices")
    async def voices(request: Request) -> dict[str, Any]:
        """All on one page. The SDK asks for the next until it gets an empty one."""
        query = parse(VoiceQuery, dict(request.query_params))
        listed = await usable_voices(gateway, request.state.caller.identity)
        names = [voice.name for voice in listed]
        start = names.index(query.starting_after) + 1 if query.starting_after in names else 0
        end = names.index(query.ending_before) if query.ending_before in names else None
        found = [
            _describe(voice)
            for voice in listed[start:end]
            if query.q.lower() in voice.name.lower() and query.is_owner in (None, voice.editable)
        ]
        return {"data": found, "has_more": False, "next_page": None}

    @app.get("/voices/{name:path}")
    async def voice(name: str, request: Request) -> dict[str, Any]:
        if not name:  # older clients end the list's path with a slash
            return await voices(request)
        return _describe(await find_voice(gateway, request.state.caller.identity, name, "id"))

    @app.post("/voices/clone")
    async def clone(request: Request) -> dict[str, Any]:
        fields, audio, mime_type = await read_upload(request, Clone, "clip")
        details: dict[str, Any] = fields.model_dump() | {"audio": audio, "mime_type": mime_type}
        stored = await gateway.add_voice(
            request.state.caller.identity, replace=False, shared=False, **details
        )
        return await voice(stored.name, request) | {"user_id": stored.owner}

    @app.delete("/voices/{name:path}")
    async def delete(name: str, request: Request) -> Response:
        await gateway.delete_voice(request.state.caller.identity, name)
        return Response(status_code=HTTPStatus.NO_CONTENT)

    @app.post("/access-token")
    async def access_token(request: Request) -> Response:
        fields = parse(TokenRequest, await read_object(await request.body() or b"{}", gateway.plan.limits))
        if not fields.grants.tts:
            raise InvalidRequestError("grants must hold `tts: true`: a token can do no more", param="grants")
        token = issue_token(request.state.caller.identity, fields.expires_in)
        return JSONResponse({"token": token}, headers={"Cache-Control": "no-store"})


async def _send_bytes(gateway: Gateway, request: GenerationRequest, caller: Caller, reply: Reply) -> None:
    send = send_file if request.output_format.container == "wav" else send_stream
    await send(gateway, request.read(gateway, caller), request.new_encoder, request.transcript, reply)


async def _send_events(gateway: Gateway, request: GenerationRequest, caller: Caller, reply: Reply) -> None:
    request.require_raw()
    options, responses = request.read(gateway, caller), Responses(request.context_id)
    async with synthesize(gateway, options, request.new_encoder, request.transcript) as synthesis:
        synthesis.set_headers(reply)
        responses.request_id = synthesis.headers[REQUEST_ID_HEADER]
        try:
            async for event in synthesis.events():
                if isinstance(event, Words):
                    reply.hold_event(responses.timestamps(event))
                else:
                    await reply.write_event(responses.chunk(event.data), event.duration_s)
        except LegatoError as error:
            if reply.started:
                await reply.write_event(responses.error(error))
            raise
    await reply.write_event(responses.done(synthesis.dropped_chars))


def _describe(voice: ListedVoice) -> dict[str, Any]:
    return {
        "id": voice.name,
        "name": voice.name,
        "description": voice.description,
        "language": voice.language,
        "created_at": datetime.fromtimestamp(voice.created_at, UTC).isoformat(),
        "is_owner": voice.editable,
        "access": "private" if voice.private else "public",
        "visibility": "all",
        "tagline": "",
        "locales": [],
    }
