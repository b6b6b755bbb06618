"""Errors, each in the shape that its route's clients read: ElevenLabs', Deepgram's, or else OpenAI's."""

import math
import re
from collections.abc import Mapping
from typing import Any

from fastapi.responses import JSONResponse
from starlette.datastructures import Headers
from starlette.types import Scope

from legato.errors import LegatoError
from legato_gateway.api.caller import client_request_id, printable

REQUEST_ID_HEADER = "X-Request-Id"
_MAX_MESSAGE_CHARS = 1000
_TYPES = {
    401: "AuthenticationError",
    403: "PermissionDeniedError",
    404: "NotFoundError",
    408: "TimeoutError",
    409: "ConflictError",
    429: "RateLimitError",
    500: "InternalServerError",
    503: "ServiceUnavailableError",
}
_NAMES = {
    401: "invalid_api_key",
    403: "missing_permissions",
    404: "not_found",
    408: "input_timeout_exceeded",
    409: "conflict",
    413: "payload_too_large",
    429: "too_many_concurrent_requests",
    500: "internal_error",
    503: "service_unavailable",
}
_ELEVENLABS_PATH = re.compile(r"/v1/text-to-speech/|/v[12]/voices(/|$)")
_ELEVENLABS_FIELDS = {"input": "text", "voice": "voice_id", "language": "language_code"}


def is_elevenlabs(scope: Scope) -> bool:
    """`/v1/models` is OpenAI's path too, so there the client's headers decide."""
    if scope["path"] != "/v1/models":
        return _ELEVENLABS_PATH.match(scope["path"]) is not None
    headers = Headers(scope=scope)
    return "xi-api-key" in headers or "elevenlabs" in headers.get("x-fern-sdk-name", "")


def error_name(error: LegatoError) -> str:
    """A name for programs to match, in the protocols whose errors have one."""
    unknown_voice = error.http_status == 404 and error.param == "voice"
    return "voice_not_found" if unknown_voice else _NAMES.get(error.http_status, "invalid_request")


def describe_error(error: LegatoError) -> dict[str, Any]:
    # A message may quote the request, which may hold anything.
    message = error.message[:_MAX_MESSAGE_CHARS].encode(errors="replace").decode()
    kind = _TYPES.get(error.http_status, "BadRequestError")
    return {"message": message, "type": kind, "param": error.param, "code": error.http_status}


def error_response(
    error: LegatoError, scope: Scope, headers: Mapping[str, str] | None = None
) -> JSONResponse:
    described, status, headers = describe_error(error), error.http_status, dict(headers or {})
    message, body = described["message"], dict[str, Any](error=described)
    if is_elevenlabs(scope) and status == 400:
        place = [_ELEVENLABS_FIELDS.get(error.param, error.param)] if error.param else []
        status, body = 422, {"detail": [{"loc": place, "msg": message, "type": "value_error"}]}
    elif is_elevenlabs(scope):
        body = {"detail": {"status": error_name(error), "message": message}}
    elif scope["path"] == "/v1/speak":
        request_id = headers.get(REQUEST_ID_HEADER) or client_request_id(Headers(scope=scope))
        body = {"err_code": error_name(error).upper(), "err_msg": message, "request_id": request_id}
        headers["dg-error"] = printable(message, _MAX_MESSAGE_CHARS)  # all that Pipecat shows of a refusal
    response = JSONResponse(body, status, headers)
    if error.retry_after_s is not None:
        response.headers["Retry-After"] = str(max(1, math.ceil(error.retry_after_s)))
        response.headers["Retry-After-Ms"] = str(round(error.retry_after_s * 1000))
    if error.http_status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
