"""Who may see and change each stored voice. Nothing else in the gateway touches the store.

A named key sees its own voices and the shared ones, and its own come first. No answer here depends on what
another key has stored.
"""

import asyncio
import hashlib
import logging
from dataclasses import replace
from typing import Any

from legato.cache import BoundedCache
from legato.deploy.voice_names import means_default
from legato.errors import AlreadyExistsError, InvalidRequestError, NotFoundError, PermissionDeniedError
from legato_gateway.request import Identity
from legato_gateway.voices.file import SHARED, StoredVoice
from legato_gateway.voices.store import MAX_NAME_CHARS, VoiceStore, fold_name

log = logging.getLogger(__name__)

_CACHE_BYTES = 64 << 20


class VoiceLibrary:
    """The stored voices, as each caller sees them.

    `owner_of`, `was_deleted` and `read` are for the event loop. The other methods read or write whole files.
    """

    def __init__(self, store: VoiceStore) -> None:
        self._store = store
        self._recent: BoundedCache[StoredVoice] = BoundedCache(_CACHE_BYTES)

    def owner_of(self, who: Identity, name: str) -> str | None:
        """Return the owner of the voice that `who` means by this name, if there is one."""
        return next((owner for owner in _owners(who) if self._store.has(name, owner=owner)), None)

    def was_deleted(self, who: Identity, name: str) -> bool:
        """Whether `who` once had a voice under this name, which would otherwise mean the default voice."""
        return any(self._store.was_deleted(name, owner=owner) for owner in _owners(who))

    async def read(self, name: str, owner: str) -> StoredVoice | None:
        """Return the whole voice, for the model to speak in. It is never shown to the caller.

        Each call looks at the file, so another gateway's change is seen at once. Only a new file is read.
        """
        if (version := self._store.version(name, owner=owner)) is None:
            return None
        return self._recent.get(version) or await asyncio.to_thread(self._read_anew, name, owner, version)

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
        elif self.owner_of(who, name) == SHARED:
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
        if (owner := self.owner_of(who, name)) == SHARED:
            _require_admin(who, f"delete the shared voice {name!r}")
        leave_mark = means_default(name, stores_voices=True)
        if owner is None or not self._store.delete(name, owner=owner, leave_mark=leave_mark):
            raise NotFoundError(f"no stored voice is called {name[:MAX_NAME_CHARS]!r}", param="name")
        _log_change(who, "deleted", owner, name)

    def _read_anew(self, name: str, owner: str, version: str) -> StoredVoice | None:
        if voice := self._store.get(name, owner=owner):
            # The hash names the prepared voice for every key, so it is not taken on the file's word.
            voice = replace(voice, audio_sha256=hashlib.sha256(voice.audio).hexdigest())
            self._recent.put(version, voice, len(voice.audio) + 32 * len(voice.speaker_embedding) + 1024)
        return voice


def _owners(who: Identity) -> tuple[str, ...]:
    return (who.name, SHARED) if who.name else (SHARED,)


def _require_admin(who: Identity, action: str) -> None:
    if not who.admin:
        raise PermissionDeniedError(f"only an admin key may {action}")


def _log_change(who: Identity, action: str, owner: str, name: str) -> None:
    caller = f"key {who.name!r}" if who.name else "a caller with no named key"
    log.info("%s %s the %s voice %r", caller, action, "shared" if owner == SHARED else "private", name)
