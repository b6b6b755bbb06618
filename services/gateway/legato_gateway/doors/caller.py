"""Who is calling, as HTTP's headers and gRPC's metadata say it."""

import re
from collections.abc import Callable, Mapping
from typing import Any

from legato_gateway.request import Caller

Identify = Callable[[], Caller]
"""Asked before each turn, since a socket may outlast its key. Raises `AuthenticationError`."""

_MAX_CHARS = 128
_UNPRINTABLE = re.compile("[^ -~]")


def client_request_id(headers: Mapping[str, Any]) -> str:
    return _printable(headers.get("x-request-id", ""))


def read_caller(key_name: str, headers: Mapping[str, Any]) -> Caller:
    return Caller(key_name, client_request_id(headers), _printable(headers.get("traceparent", "")))


def _printable(value: object) -> str:
    """It goes into logs, and back into a header."""
    return _UNPRINTABLE.sub("?", str(value)[:_MAX_CHARS]).strip()
