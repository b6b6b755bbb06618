"""Middleware that checks API keys, and bounds a body's size and the wait for it."""

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from legato.deploy.plan import Limits
from legato.errors import AuthenticationError
from legato_gateway.doors.api_keys import ApiKeys
from legato_gateway.doors.delivery import waiting_for_client
from legato_gateway.doors.http.errors import TooLargeError, error_response

_JSON_BYTES_PER_CHAR = 12  # an escaped surrogate pair


def max_body_bytes(limits: Limits) -> int:
    """Room for the longest text, and for two of the largest clips in base64."""
    return _JSON_BYTES_PER_CHAR * limits.max_text_chars + 3 * limits.max_reference_bytes + (64 << 10)


class Guard:
    """Health, metrics and the playground's files are open: they hold no text, audio or voices."""

    def __init__(self, app: ASGIApp, keys: ApiKeys, limits: Limits) -> None:
        self._app = app
        self._keys = keys
        self._max_bytes = max_body_bytes(limits)
        self._idle_timeout_s = limits.idle_timeout_s

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not scope.get("path", "").startswith("/v1"):
            await self._app(scope, receive, send)
            return
        try:
            self._keys.check(Headers(scope=scope).get("authorization", ""))
        except AuthenticationError as error:
            await error_response(error)(scope, receive, send)
            return
        await self._app(scope, self._bounded(receive) if scope["type"] == "http" else receive, send)

    def _bounded(self, receive: Receive) -> Receive:
        size, complete = 0, False

        async def receive_bounded() -> Message:
            nonlocal size, complete
            if complete:
                return await receive()
            async with waiting_for_client(self._idle_timeout_s, "send its request"):
                message = await receive()
            size += len(message.get("body", b""))
            complete = not message.get("more_body", False)
            if size > self._max_bytes:
                raise TooLargeError(
                    f"the request is over the limit of {self._max_bytes:,} bytes,"
                    " which follows from max_reference_bytes and max_text_chars"
                )
            return message

        return receive_bounded
