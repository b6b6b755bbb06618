"""Middleware that checks who is calling, and bounds a body's size and the wait for it."""

import re
from functools import partial

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from legato.deploy.plan import Limits
from legato.errors import LegatoError, PermissionDeniedError
from legato_gateway.api.caller import bearer, client_request_id, read_caller
from legato_gateway.api.json_input import TooLargeError, max_text_bytes
from legato_gateway.api.server.errors import REQUEST_ID_HEADER, error_response, is_elevenlabs
from legato_gateway.api.server.origins import Origins
from legato_gateway.gateway import Gateway
from legato_gateway.idle import IdleTimer
from legato_gateway.keys import check_expiry, is_token
from legato_gateway.request import Caller, Identity, StoppingError

OPEN_PATHS = frozenset({"/", "/health", "/metrics", "/openapi.json"})
"""These and the playground's files hold no text, audio or voices. Every other path is guarded."""
OPEN_FOLDER = "/playground/"
_SPEECH_PATH = re.compile(
    r"/v1/audio/speech(/batch|/stream)?|/openwebui(/[^/]+)?/v1/audio/speech|/tts/(bytes|sse|websocket)"
    r"|/v1/text-to-speech/.+|/v1/speak"
)
"""All that a token is good for."""
_LISTING_PATH = re.compile(r"/openwebui/([0-9a-f]{32})/v1/(?:models|audio/models|audio/voices)")
"""All that a listing code is good for."""


def max_body_bytes(limits: Limits) -> int:
    """Room for the longest text, and for two of the largest clips in base64."""
    return max_text_bytes(limits) + 3 * limits.max_reference_bytes


def credential(request: HTTPConnection) -> str:
    """A browser cannot give a WebSocket headers, so that alone may carry it in the URL or a subprotocol."""
    query = request.query_params if request.scope["type"] == "websocket" else {}
    return (
        bearer(request.headers.get("authorization", ""))
        or request.headers.get("x-api-key", "")
        or request.headers.get("xi-api-key", "")
        or query.get("access_token", "")
        or query.get("api_key", "")
        or query.get("single_use_token", "")
        or key_subprotocol(request.scope)[1]
    )


def key_subprotocol(scope: Scope) -> tuple[str | None, str]:
    """Deepgram's pages offer the subprotocols `token` and KEY. The handshake must answer with the first."""
    match scope.get("subprotocols"):
        case ["token" | "bearer" as scheme, key]:
            return scheme, key
    return None, ""


class Guard:
    def __init__(self, app: ASGIApp, origins: Origins, gateway: Gateway) -> None:
        self._app = app
        self._origins = origins
        self._gateway = gateway

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = HTTPConnection(scope)
        if request_id := client_request_id(request.headers):
            send = partial(_send_with_id, send, request_id)
        try:
            if scope["path"] not in OPEN_PATHS and not scope["path"].startswith(OPEN_FOLDER):
                self._identify(request)
            if scope["type"] == "websocket" and self._gateway.draining.is_set():
                raise StoppingError  # with a status, so that a proxy can try another gateway
        except LegatoError as error:
            await error_response(error, scope)(scope, receive, send)
            return
        await self._app(scope, self._bounded(receive) if scope["type"] == "http" else receive, send)

    def _identify(self, request: HTTPConnection) -> None:
        """ElevenLabs' sockets may leave the key to their first message. Until then they have no caller."""

        def identify(offered: str) -> Caller:
            return read_caller(self._admit(request, offered), request.headers)

        offered, scope = credential(request), request.scope
        if (
            self._gateway.keys.required
            and not offered
            and scope["type"] == "websocket"
            and is_elevenlabs(scope)
        ):
            request.state.caller, request.state.identify = None, identify
        else:
            request.state.caller = identify(offered)

    def _admit(self, request: HTTPConnection, offered: str) -> Identity:
        keys = self._gateway.keys
        if keys.required and (listing := _LISTING_PATH.fullmatch(request.scope["path"])):
            return keys.identify_listing_code(listing[1])
        if is_token(offered):
            identity = keys.identify_token(offered)
            check_expiry(offered)
            if not _SPEECH_PATH.fullmatch(request.scope["path"]):
                raise PermissionDeniedError("a token is good for speech alone; this needs an API key")
        else:
            identity = keys.identify_key(offered)
            if keys.required:
                return identity  # whoever holds a key may use it from any page
        if not self._origins.permit(request.headers):
            raise PermissionDeniedError(
                f"pages on {request.headers['origin'][:200]} may not use this server:"
                " allow them with --allowed-origins"
            )
        return identity

    def _bounded(self, receive: Receive) -> Receive:
        limits = self._gateway.plan.limits
        max_bytes, idle = max_body_bytes(limits), IdleTimer(limits.idle_timeout_s)
        size, complete = 0, False

        async def receive_bounded() -> Message:
            nonlocal size, complete
            if complete:
                return await receive()
            async with idle.waiting("send its request"):
                message = await receive()
            size += len(message.get("body", b""))
            complete = not message.get("more_body", False)
            if size > max_bytes:
                raise TooLargeError(
                    f"the request is over the limit of {max_bytes:,} bytes,"
                    " which follows from max_reference_bytes and max_text_chars"
                )
            return message

        return receive_bounded


async def _send_with_id(send: Send, request_id: str, message: Message) -> None:
    """Even a request that is refused before it has a stream gets its own id back."""
    if message["type"] == "http.response.start":
        MutableHeaders(scope=message).setdefault(REQUEST_ID_HEADER, request_id)
    await send(message)
