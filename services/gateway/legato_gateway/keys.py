"""API keys, and the short-lived tokens that let a web page speak without holding one."""

import hashlib
import hmac
import re
import time
from collections.abc import Iterable, Mapping

from legato.deploy.plan import ApiKey
from legato.errors import AuthenticationError
from legato_gateway import metrics
from legato_gateway.request import Identity

_TOKEN = re.compile(r"legato-token\.([0-9]{1,16})\.[0-9a-f]{64}")


def is_token(credential: str) -> bool:
    return _TOKEN.fullmatch(credential) is not None


def check_expiry(token: str) -> None:
    if _expiry_ms(token) <= time.time() * 1000:
        raise _unauthorized("the token has expired")


class ApiKeys:
    """The keys in force: the deploy file's named ones, and those of `--api-key`, which are nameless admins.

    With no keys, every caller is an admin, whatever it sends: OpenAI's clients insist on sending a key.

    A token is its expiry, signed with the key that asked for it. So every gateway that has the key takes it,
    and it dies with the key.
    """

    def __init__(self, named: Mapping[str, ApiKey], unnamed: Iterable[str] = ()) -> None:
        self._unnamed = [Identity(admin=True, digest=_digest(key)) for key in unnamed]
        self.replace(named)

    def would_be_open(self, named: Mapping[str, ApiKey]) -> bool:
        return not (named or self._unnamed)

    def replace(self, named: Mapping[str, ApiKey]) -> None:
        self.required = not self.would_be_open(named)
        known = [
            *self._unnamed,
            *(Identity(name, key.admin, _digest(key.key)) for name, key in named.items()),
        ]
        # A digest is looked up, not the key, so the time taken tells nothing of a key.
        self._identities = {one.digest: one for one in known or [Identity(admin=True, digest=_digest(""))]}

    def identify_key(self, key: str) -> Identity:
        if self.required and not key:
            raise _unauthorized("this server needs an API key, sent as `Authorization: Bearer KEY`")
        if (identity := self._find(key)) is None:
            raise _unauthorized("the API key is wrong")
        return identity

    def is_admin(self, key: str) -> bool:
        identity = self._find(key)
        return identity is not None and identity.admin

    def identify_token(self, token: str) -> Identity:
        for identity in self._identities.values():
            if hmac.compare_digest(token, _token(identity, _expiry_ms(token))):
                return identity
        raise _unauthorized("the token was not issued with a key of this server")

    def identify_listing_code(self, code: str) -> Identity:
        for identity in self._identities.values():
            if hmac.compare_digest(code, listing_code(identity)):
                return identity
        raise _unauthorized("the code in this path is of no key of this server: see /openwebui/base-path")

    def confirm(self, identity: Identity) -> Identity:
        """Return the identity with its present rights, or raise if its key has been removed or renamed."""
        if not identity.digest:
            return identity
        current = self._identities.get(identity.digest)
        if current is None or current.name != identity.name:
            raise _unauthorized("the API key that this session began with is no longer valid")
        return current

    def _find(self, key: str) -> Identity | None:
        return self._identities.get(_digest(key if self.required else ""))


def issue_token(identity: Identity, lifetime_s: float) -> str:
    return _token(identity, round((time.time() + lifetime_s) * 1000))


def listing_code(identity: Identity) -> str:
    """A secret that lists a key's models and voices, and does nothing else. It lasts as long as the key."""
    return hmac.digest(identity.digest, b"legato-listing", "sha256")[:16].hex()


def _unauthorized(message: str) -> AuthenticationError:
    metrics.UNAUTHORIZED.inc()
    return AuthenticationError(message)


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode(errors="surrogatepass")).digest()


def _expiry_ms(token: str) -> int:
    return int(token.split(".")[1])


def _token(identity: Identity, expiry_ms: int) -> str:
    claim = f"legato-token.{expiry_ms}"
    return f"{claim}.{hmac.digest(identity.digest, claim.encode(), 'sha256').hex()}"
