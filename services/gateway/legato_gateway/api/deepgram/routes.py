"""POST /v1/speak speaks a whole text. On the WebSocket, the text up to each `Flush` is one utterance."""

import itertools
import uuid
from dataclasses import replace
from functools import partial

from fastapi import FastAPI, Request, Response, WebSocket

from legato.errors import InvalidRequestError, LegatoError
from legato.version import VERSION
from legato_gateway.api.deepgram.fields import SocketQuery, SpeakQuery, SpeakRequest
from legato_gateway.api.delivery import Encoded, socket_events
from legato_gateway.api.json_input import parse
from legato_gateway.api.server.client_socket import ClientSocket, accept
from legato_gateway.api.server.errors import describe_error, error_name
from legato_gateway.api.server.reply import Reply, answer
from legato_gateway.api.server.synthesis import send_file, send_stream
from legato_gateway.gateway import Gateway, Utterance
from legato_gateway.request import Caller, SpeechOptions

_PAUSE_S = 0.25
"""A finished sentence is spoken once no more text has come for this long."""


def add_deepgram_routes(app: FastAPI, gateway: Gateway) -> None:
    @app.post("/v1/speak")
    async def speak(request: Request) -> Response:
        query = parse(SpeakQuery, dict(request.query_params))

        async def produce(fields: SpeakRequest, caller: Caller, reply: Reply) -> None:
            new_encoder = partial(query.new_encoder, bit_rate=query.bit_rate, in_wav=query.in_wav)
            send = send_file if query.in_wav or query.encoding == "flac" else send_stream
            await send(gateway, query.read(gateway.plan, caller), new_encoder, fields.text, reply)

        return await answer(request, SpeakRequest, produce, gateway.plan.limits)

    @app.websocket("/v1/speak")
    async def converse(socket: WebSocket) -> None:
        query, caller = parse(SocketQuery, dict(socket.query_params)), socket.state.caller
        options = query.read(gateway.plan, replace(caller, request_id=caller.request_id or str(uuid.uuid4())))
        await gateway.check(options)  # a refused handshake is the only error that every client reports
        async with accept(socket, gateway) as client:
            try:
                async with client.session.running():
                    await _Connection(client, query, options).read()
            except LegatoError as error:
                described = {
                    "code": error_name(error).upper(),
                    "description": describe_error(error)["message"],
                }
                await client.send({"type": "Error", **described, "status_code": error.http_status})
                client.close_for(error)


class _Connection:
    """One client's socket. Any error closes it, because Pipecat notices no other kind."""

    def __init__(self, client: ClientSocket, query: SocketQuery, options: SpeechOptions) -> None:
        self._client, self._session, self._query, self._options = client, client.session, query, options
        self._numbers, self._flushes, self._clears = itertools.count(), itertools.count(), itertools.count()
        self._taking_text: Utterance | None = None
        """The utterance that has had no `Flush` yet."""

    async def read(self) -> None:
        name = self._query.model or "default"
        model = {
            "model_name": name,
            "model_version": VERSION,
            "model_uuid": str(uuid.uuid5(uuid.NAMESPACE_OID, name)),
        }
        await self._client.send({"type": "Metadata", "request_id": self._options.caller.request_id, **model})
        while True:
            match await self._client.receive():
                case {"type": "Speak", "text": str(text)}:
                    utterance = await self._utterance()
                    utterance.push(text)
                    utterance.flush_after(_PAUSE_S, if_sentence_ended=True)
                case {"type": "Flush"}:
                    (await self._utterance()).end()
                    self._taking_text = None
                case {"type": "Clear"}:
                    await self._session.cancel()
                    self._taking_text = None
                    await self._client.send({"type": "Cleared", "sequence_id": next(self._clears)})
                case {"type": "Close"}:
                    self._session.end_text()
                    await self._session.finish()
                    return
                case {"type": "KeepAlive"}:
                    pass
                case _:
                    raise InvalidRequestError("send Speak with its text, Flush, Clear or Close", param="type")

    async def _utterance(self) -> Utterance:
        if self._taking_text is None:
            await self._session.wait_for_room()
            caller = replace(self._options.caller, context=str(next(self._numbers)))
            self._taking_text = self._session.open(replace(self._options, caller=caller), self._relay)
        return self._taking_text

    async def _relay(self, utterance: Utterance) -> None:
        async for event in socket_events(utterance, self._query.new_encoder(utterance.sample_rate)):
            if isinstance(event, Encoded):
                await self._client.send(event.data, event.duration_s)
        if not utterance.cancelled and utterance is not self._taking_text:
            await self._client.send({"type": "Flushed", "sequence_id": next(self._flushes)})
