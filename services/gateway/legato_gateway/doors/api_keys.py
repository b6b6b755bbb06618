"""API keys, and the short-lived tokens that let a web page speak without holding one."""

import hashlib
import hmac
import re
import time
from collections.abc import Mapping

from legato.errors import AuthenticationError

_TOKEN = re.compile(r"legato-token\.([0-9]{1,16})\.[0-9a-f]{64}")


def bearer(authorization: str) -> str:
    scheme, _, credential = authorization.partition(" ")
    return credential.strip() if scheme.lower() == "bearer" else ""


def is_token(credential: str) -> bool:
    return _TOKEN.fullmatch(credential) is not None


def check_expiry(token: str) -> None:
    if _expiry_ms(token) <= time.time() * 1000:
        raise AuthenticationError("the token has expired")


class ApiKeys:
    """With no keys, every caller is let in, whatever it sends: OpenAI's clients insist on sending one.

    A token is its expiry, signed with the key that asked for it. So every gateway that has the key takes it,
    and it dies with the key.
    """

    def __init__(self, names_by_key: Mapping[str, str]) -> None:
        self.replace(names_by_key)

    def replace(self, names_by_key: Mapping[str, str]) -> None:
        self.required = bool(names_by_key)
        self._names = {_digest(key): name for key, name in (names_by_key or {"": ""}).items()}

    def check_key(self, key: str) -> str:
        """Returns the key's name."""
        if not self.required:
            return ""
        if not key:
            raise AuthenticationError("this server needs an API key, sent as `Authorization: Bearer KEY`")
        # A digest is looked up, not the key, so the time taken tells nothing of a key.
        if (name := self._names.get(_digest(key))) is None:
            raise AuthenticationError("the API key is wrong")
        return name

    def check_signature(self, token: str) -> str:
        """Returns the name of the token's key."""
        for secret, name in self._names.items():
            if hmac.compare_digest(token, _token(secret, _expiry_ms(token))):
                return name
        raise AuthenticationError("the token was not issued with a key of this server")

    def issue_token(self, key: str, lifetime_s: float) -> str:
        return _token(_digest(key if self.required else ""), round((time.time() + lifetime_s) * 1000))


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()


def _expiry_ms(token: str) -> int:
    return int(token.split(".")[1])


def _token(secret: bytes, expiry_ms: int) -> str:
    claim = f"legato-token.{expiry_ms}"
    return f"{claim}.{hmac.digest(secret, claim.encode(), 'sha256').hex()}"
