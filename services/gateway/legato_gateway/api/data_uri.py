"""Reads audio that a request carries inline."""

import base64
import re
from urllib.parse import unquote

from legato.errors import InvalidRequestError

_HEADER = re.compile(r"data:[^,]{0,200};base64,", re.IGNORECASE)
_URL_SAFE_ALPHABET = str.maketrans("-_", "+/", " \t\r\n")


def read_data_uri(uri: object, param: str) -> bytes:
    """Takes base64 as tools write it: wrapped, unpadded, URL-safe or percent-encoded."""
    if not isinstance(uri, str) or not (header := _HEADER.match(uri)):
        raise InvalidRequestError(
            f"{param} must be a URI such as data:audio/wav;base64,UklGR...", param=param
        )
    text = unquote(uri[header.end() :]).translate(_URL_SAFE_ALPHABET).rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), validate=True)
    except ValueError:
        raise InvalidRequestError(f"{param} holds invalid base64", param=param) from None
