"""Who is calling, as HTTP's headers and gRPC's metadata say it."""

import re
from collections.abc import Mapping
from typing import Any

from legato_gateway.request import Caller, Identity

_MAX_CHARS = 128
_UNPRINTABLE = re.compile("[^ -~]")


def bearer(authorization: str) -> str:
    """Deepgram's clients write `Token` for `Bearer`."""
    scheme, _, credential = authorization.partition(" ")
    return credential.strip() if scheme.lower() in ("bearer", "token") else ""


def client_request_id(headers: Mapping[str, Any]) -> str:
    return printable(headers.get("x-request-id", ""))


def read_caller(identity: Identity, headers: Mapping[str, Any]) -> Caller:
    return Caller(identity, client_request_id(headers), printable(headers.get("traceparent", "")))


def printable(value: object, max_chars: int = _MAX_CHARS) -> str:
    """It goes into logs, and back into a header."""
    return _UNPRINTABLE.sub("?", str(value)[:max_chars]).strip()
