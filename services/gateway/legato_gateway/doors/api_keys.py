"""API keys, and the short-lived tokens that let a web page speak without holding one."""

import hashlib
import hmac
import re
import time
from collections.abc import Sequence

from legato.errors import AuthenticationError

_TOKEN = re.compile(r"legato-token\.([0-9]{1,16})\.[0-9a-f]{64}")


def bearer(authorization: str) -> str:
    scheme, _, credential = authorization.partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def is_token(credential: str) -> bool:
    return _TOKEN.fullmatch(credential) is not None


class ApiKeys:
    """With no keys, every caller is let in, whatever it sends: OpenAI's clients insist on sending one.

    A token is its expiry, signed with the key that asked for it. So every gateway that has the key takes it,
    and it dies with the key.
    """

    def __init__(self, keys: Sequence[str]) -> None:
        self.required = bool(keys)
        self._digests = [_digest(key) for key in keys or [""]]

    def check(self, key: str) -> None:
        if not self.required:
            return
        if not key:
            raise AuthenticationError("this server needs an API key, sent as `Authorization: Bearer KEY`")
        # Digests are all one length and every one is compared, so the time taken tells nothing of a key.
        offered = _digest(key)
        if not sum(hmac.compare_digest(offered, digest) for digest in self._digests):
            raise AuthenticationError("the API key is wrong")

    def issue_token(self, key: str, lifetime_s: float) -> str:
        return _token(_digest(key if self.required else ""), round((time.time() + lifetime_s) * 1000))

    def check_token(self, token: str) -> None:
        expiry_ms = int(match[1]) if (match := _TOKEN.fullmatch(token)) else 0
        if not sum(hmac.compare_digest(token, _token(digest, expiry_ms)) for digest in self._digests):
            raise AuthenticationError("the token was not issued with a key of this server")
        if expiry_ms <= time.time() * 1000:
            raise AuthenticationError("the token has expired")


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()


def _token(secret: bytes, expiry_ms: int) -> str:
    claim = f"legato-token.{expiry_ms}"
    return f"{claim}.{hmac.digest(secret, claim.encode(), 'sha256').hex()}"
