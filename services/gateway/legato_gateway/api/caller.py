"""Who is calling, as HTTP's headers and gRPC's metadata say it."""

import re
from collections.abc import Mapping
from typing import Any

from legato_gateway.request import Caller, Identity

_MAX_CHARS = 128
_UNPRINTABLE = re.compile("[^ -~]")


def bearer(authorization: str) -> str:
    scheme, _, credential = authorization.partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def client_request_id(headers: Mapping[str, Any]) -> str:
    return _printable(headers.get("x-request-id", ""))


def read_caller(identity: Identity, headers: Mapping[str, Any]) -> Caller:
    return Caller(identity, client_request_id(headers), _printable(headers.get("traceparent", "")))


def _printable(value: object) -> str:
    """It goes into logs, and back into a header."""
    return _UNPRINTABLE.sub("?", str(value)[:_MAX_CHARS]).strip()
