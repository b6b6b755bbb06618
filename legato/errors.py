"""The errors that Legato raises, in the SDK and in the services alike.

Each names its gRPC and HTTP status once, so an error keeps its type from a model to the caller.
"""

from typing import ClassVar

import grpc

RETRY_AFTER_KEY = "legato-retry-after-ms"
PARAM_KEY = "legato-param"


class LegatoError(Exception):
    """Base of every error. `retryable` says whether the same request may succeed later."""

    retryable: ClassVar[bool] = False
    grpc_status: ClassVar[grpc.StatusCode] = grpc.StatusCode.INTERNAL
    http_status: ClassVar[int] = 500

    def __init__(self, message: str, *, param: str | None = None, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.param = param
        """The request field at fault, if one is."""
        self.retry_after_s = retry_after_s
        """The server's hint of when to try again."""


class InvalidRequestError(LegatoError):
    """The request is malformed, over a limit, or asks for something that the model cannot do."""

    grpc_status = grpc.StatusCode.INVALID_ARGUMENT
    http_status = 400


class NotFoundError(LegatoError):
    """The voice or model that the request names does not exist."""

    grpc_status = grpc.StatusCode.NOT_FOUND
    http_status = 404


class AlreadyExistsError(LegatoError):
    """A voice of that name is stored, and the request did not ask to replace it."""

    grpc_status = grpc.StatusCode.ALREADY_EXISTS
    http_status = 409


class AuthenticationError(LegatoError):
    """The API key is missing, wrong or revoked."""

    grpc_status = grpc.StatusCode.UNAUTHENTICATED
    http_status = 401


class PermissionDeniedError(LegatoError):
    """The caller is known but may not do this, as when a key that is no admin changes a shared voice."""

    grpc_status = grpc.StatusCode.PERMISSION_DENIED
    http_status = 403


class ConfigurationError(LegatoError):
    """The operator must act: a bad deploy file, a missing model, a busy port."""

    grpc_status = grpc.StatusCode.FAILED_PRECONDITION
    http_status = 500


class OverloadedError(LegatoError):
    """The server refused a request because it had no capacity to speak it without gaps. No audio was made."""

    retryable = True
    grpc_status = grpc.StatusCode.RESOURCE_EXHAUSTED
    http_status = 429


class UnavailableError(LegatoError):
    """The server or one of its stages is starting, stopping or unreachable."""

    retryable = True
    grpc_status = grpc.StatusCode.UNAVAILABLE
    http_status = 503


class TimedOutError(LegatoError):
    """The call outlived its deadline, or sat idle for longer than the server allows."""

    retryable = True
    grpc_status = grpc.StatusCode.DEADLINE_EXCEEDED
    http_status = 408


class SynthesisError(LegatoError):
    """The model failed on this request."""
