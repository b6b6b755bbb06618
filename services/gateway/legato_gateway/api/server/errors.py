"""Errors in the shape that OpenAI's and vLLM-Omni's clients read."""

import math
from collections.abc import Mapping
from typing import Any

from fastapi.responses import JSONResponse

from legato.errors import LegatoError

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


def describe(status: int, message: str, param: str | None = None) -> dict[str, Any]:
    # A message may quote the request, which may hold anything.
    message = message[:_MAX_MESSAGE_CHARS].encode(errors="replace").decode()
    return {"message": message, "type": _TYPES.get(status, "BadRequestError"), "param": param, "code": status}


def describe_error(error: LegatoError) -> dict[str, Any]:
    return describe(error.http_status, error.message, error.param)


def error_response(error: LegatoError, headers: Mapping[str, str] | None = None) -> JSONResponse:
    response = JSONResponse({"error": describe_error(error)}, error.http_status, headers)
    if error.retry_after_s is not None:
        response.headers["Retry-After"] = str(max(1, math.ceil(error.retry_after_s)))
        response.headers["Retry-After-Ms"] = str(round(error.retry_after_s * 1000))
    if error.http_status == 401:
        response.headers["WWW-Authenticate"] = "Bearer"
    return response
