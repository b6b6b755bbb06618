"""Checks a caller's API key."""

import hashlib
import hmac
from collections.abc import Sequence

from legato.errors import AuthenticationError


class ApiKeys:
    """With no keys, every caller is let in, whatever it sends: OpenAI's clients insist on sending one."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._digests = [_digest(key) for key in keys]

    def check(self, authorization: str) -> None:
        if not self._digests:
            return
        scheme, _, key = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise AuthenticationError("this server needs an API key, sent as `Authorization: Bearer KEY`")
        # Digests are all one length and every one is compared, so the time taken tells nothing of a key.
        offered = _digest(key.strip())
        if not sum(hmac.compare_digest(offered, digest) for digest in self._digests):
            raise AuthenticationError("the API key is wrong")


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()
