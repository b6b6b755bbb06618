"""WebSocket /tts/websocket: each of Cartesia's contexts is an utterance, and they may speak side by side."""

import uuid
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import Any

from fastapi import WebSocket, status
from starlette.datastructures import Headers

from legato.errors import InvalidRequestError, LegatoError, TimedOutError
from legato_gateway.api.cartesia.fields import GenerationFields, Piece
from legato_gateway.api.cartesia.responses import Responses
from legato_gateway.api.delivery import Encoded, NewEncoder, socket_events
from legato_gateway.api.json_input import parse, read_context_id
from legato_gateway.api.server.client_socket import ClientSocket, accept
from legato_gateway.gateway import Gateway, Utterance
from legato_gateway.request import Finished, Flushed, SpeechOptions, StoppingError, Words

_LIVEKIT_VERSION = "2025-04-16"
_Relay = Callable[[NewEncoder, Utterance], Awaitable[None]]


class _HangUpError(Exception):
    """Ends a session whose client has been sent its error."""


async def converse(gateway: Gateway, socket: WebSocket) -> None:
    async with accept(socket, gateway) as client:
        relay = partial(_relay, client, hangs_up=_ignores_errors(socket.headers))
        try:
            async with client.session.running():
                while True:
                    await _read_message(gateway, client, relay)
        except _HangUpError:
            client.close_code = status.WS_1008_POLICY_VIOLATION
        except TimedOutError:
            pass  # an idle socket closes in the normal way, and the frameworks then open another
        except LegatoError as error:
            await client.send(Responses(None).error(error))
            stopping = isinstance(error, StoppingError)  # Pipecat takes 1001 for a normal close
            client.close_code = status.WS_1001_GOING_AWAY if stopping else status.WS_1008_POLICY_VIOLATION


def _ignores_errors(headers: Headers) -> bool:
    """LiveKit's Node plugin waits on after a 4xx, and fails only if its socket closes.

    Other clients of its version share a socket among contexts. Unlike it, they send a user agent.
    """
    return headers.get("cartesia-version", "9") <= _LIVEKIT_VERSION and "user-agent" not in headers


async def _read_message(gateway: Gateway, client: ClientSocket, relay: _Relay) -> None:
    try:
        message = await client.receive()
        context_id = read_context_id(message, default=str(uuid.uuid4()))
    except LegatoError as error:
        await client.send(Responses(None).error(error))
        return
    utterance = client.session.find(context_id)
    if message.get("cancel") is not True:
        _add(utterance or _open(gateway, client, relay, context_id, message), message)
    elif utterance:
        utterance.cancel()


def _open(
    gateway: Gateway, client: ClientSocket, relay: _Relay, context_id: str, first: dict[str, Any]
) -> Utterance:
    caller = replace(client.caller, context=context_id)
    try:
        fields = parse(GenerationFields, first)
        fields.require_raw()
        options = fields.read(gateway, caller)
    except LegatoError as error:
        # It is opened all the same, so that the rest of its text is dropped.
        report = partial(relay, parse(GenerationFields, {}).new_encoder)
        utterance = client.session.open(SpeechOptions(caller=caller), report, concurrent=True)
        utterance.fail(error)
        return utterance
    return client.session.open(options, partial(relay, fields.new_encoder), concurrent=True)


def _add(utterance: Utterance, message: dict[str, Any]) -> None:
    try:
        piece, transcript = parse(Piece, message), message.get("transcript")
        if not isinstance(transcript, str | None):
            raise InvalidRequestError("transcript must be a string", param="transcript")
        if utterance.text_ended and transcript and transcript.strip():
            raise InvalidRequestError("text came after `continue: false`", param="context_id")
    except LegatoError as error:
        utterance.fail(error)
        if not message.get("continue"):
            utterance.end()
        return
    if utterance.text_ended:
        return
    utterance.push(transcript or "")
    if piece.flush:
        utterance.flush()
    if piece.continues:
        utterance.flush_after(piece.max_buffer_delay_ms / 1000)
    else:
        utterance.end()


async def _relay(
    client: ClientSocket, new_encoder: NewEncoder, utterance: Utterance, *, hangs_up: bool
) -> None:
    responses = Responses(utterance.options.caller.context)
    responses.request_id = utterance.request_id
    try:
        async for event in socket_events(utterance, new_encoder(utterance.sample_rate)):
            match event:
                case Encoded():
                    await client.send(responses.chunk(event.data), event.duration_s)
                case Words():
                    await client.send(responses.timestamps(event))
                case Flushed(asked=True):
                    await client.send(responses.flush_done(event.dropped_chars))
                case Finished():
                    await client.send(responses.done(event.dropped_chars))
    except LegatoError as error:
        await client.send(responses.error(error))
        if hangs_up:
            raise _HangUpError from None
