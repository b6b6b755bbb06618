"""Who may see and change each stored voice. Nothing else in the gateway touches the store.

A named key sees its own voices and the shared ones, and its own come first. No answer here depends on what
another key has stored.
"""

import logging
from dataclasses import replace
from typing import Any

from legato.errors import AlreadyExistsError, InvalidRequestError, NotFoundError, PermissionDeniedError
from legato_gateway.request import Identity
from legato_gateway.voices.file import SHARED, StoredVoice
from legato_gateway.voices.store import MAX_NAME_CHARS, VoiceStore, fold_name

log = logging.getLogger(__name__)


class VoiceLibrary:
    """Every method blocks on the disk."""

    def __init__(self, store: VoiceStore) -> None:
        self._store = store

    def find(self, who: Identity, name: str) -> StoredVoice | None:
        """Return the whole voice, for the model to speak in. It is never shown to the caller."""
        owner = self._owner_of(who, name)
        return None if owner is None else self._store.get(name, owner=owner)

    def visible_to(self, who: Identity) -> list[StoredVoice]:
        shared = self._store.list(owner=SHARED)
        if not who.admin:
            shared = [replace(voice, consent="", transcript="") for voice in shared]
        own = self._store.list(owner=who.name) if who.name else []
        by_name = {fold_name(voice.name): voice for voice in (*shared, *own)}
        return [by_name[name] for name in sorted(by_name)]

    def check_add(self, who: Identity, name: str, *, replace: bool, shared: bool) -> str:
        """Return the owner that the voice would have, or raise if `who` may not store it."""
        owner = SHARED if shared else who.name
        if owner == SHARED:
            _require_admin(who, "store a shared voice")
        elif self._owner_of(who, name) == SHARED:
            if not replace:
                raise AlreadyExistsError(
                    f"a shared voice is called {name!r}, ignoring case; choose another name", param="shared"
                )
            _require_admin(who, f"replace the shared voice {name!r}")
            raise InvalidRequestError(
                f"{name!r} is a shared voice: to replace it for every key, set `shared` too", param="shared"
            )
        if not replace:
            self._store.check_free(name, owner=owner)
        return owner

    def add(self, who: Identity, name: str, *, replace: bool, shared: bool, **fields: Any) -> StoredVoice:
        owner = self.check_add(who, name, replace=replace, shared=shared)
        action = "replaced" if self._store.has(name, owner=owner) else "added"
        voice = self._store.add(name, owner=owner, replace=replace, **fields)
        _log_change(who, action, owner, name)
        return voice

    def delete(self, who: Identity, name: str) -> None:
        if (owner := self._owner_of(who, name)) == SHARED:
            _require_admin(who, f"delete the shared voice {name!r}")
        if owner is None or not self._store.delete(name, owner=owner):
            raise NotFoundError(f"no stored voice is called {name[:MAX_NAME_CHARS]!r}", param="name")
        _log_change(who, "deleted", owner, name)

    def _owner_of(self, who: Identity, name: str) -> str | None:
        """Return the owner of the voice that `who` means by this name, if there is one."""
        return next((owner for owner in (who.name, SHARED) if self._store.has(name, owner=owner)), None)


def _require_admin(who: Identity, action: str) -> None:
    if not who.admin:
        raise PermissionDeniedError(f"only an admin key may {action}")


def _log_change(who: Identity, action: str, owner: str, name: str) -> None:
    caller = f"key {who.name!r}" if who.name else "a caller with no named key"
    log.info("%s %s the %s voice %r", caller, action, "shared" if owner == SHARED else "private", name)
