"""Which web pages may call us. A browser lets any page open a WebSocket, or post a form, to any server."""

import re
from collections.abc import Sequence

from starlette.datastructures import Headers

from legato.errors import ConfigurationError

PLAYGROUND_HEADER = "x-legato-playground"
"""A page on another origin can add no header without a preflight, which only allowed origins pass."""
_ORIGIN = re.compile(r"[a-z][a-z0-9+.-]*://[^/*?#@\s]+")
_DEFAULT_PORT = re.compile(r"^(http://.+):80$|^(https://.+):443$")
_FORWARDED_HOST = re.compile(r'\bhost="?([^";,\s]+)', re.IGNORECASE)


class Origins:
    def __init__(self, allowed: Sequence[str]) -> None:
        self.allowed = [_as_sent(origin) for listed in allowed for origin in listed.replace(",", " ").split()]
        for origin in self.allowed:
            if origin != "*" and not _ORIGIN.fullmatch(origin):
                raise ConfigurationError(
                    f"--allowed-origins takes origins such as https://app.example.com, or *; not {origin!r}"
                )

    def permit(self, headers: Headers) -> bool:
        origin = headers.get("origin")
        if origin is None or "*" in self.allowed or _as_sent(origin) in self.allowed:
            return True
        return _is_our_own(_as_sent(origin), headers)


def _is_our_own(origin: str, headers: Headers) -> bool:
    """A proxy may rewrite `Host`. A page on another origin can forge none of the other signs."""
    if headers.get("sec-fetch-site") == "same-origin" or PLAYGROUND_HEADER in headers:
        return True
    hosts = [
        headers.get("host", ""),
        *headers.get("x-forwarded-host", "").split(","),
        *_FORWARDED_HOST.findall(headers.get("forwarded", "")),
    ]
    scheme = origin.partition(":")[0]
    return any(origin == _as_sent(f"{scheme}://{host.strip()}") for host in hosts)


def _as_sent(origin: str) -> str:
    """As a browser writes it."""
    return _DEFAULT_PORT.sub(r"\1\2", origin.lower().removesuffix("/"))
