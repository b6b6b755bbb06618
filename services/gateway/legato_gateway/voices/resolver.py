"""From what a request says about its voice to what the stages need."""

import asyncio
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from legato.audio.decode import decode_reference
from legato.cache import BoundedCache
from legato.contract.capabilities import Capabilities
from legato.deploy.plan import Plan
from legato.errors import InvalidRequestError, NotFoundError, UnavailableError
from legato.transport import wire
from legato.transport.tasks import detach
from legato.v1 import stages_pb2 as pb
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.options import check_voice_source
from legato_gateway.request import Reference, SpeechOptions
from legato_gateway.voices.store import StoredVoice, VoiceStore, check_voice_name

_OPENAI_VOICES = {
    *("alloy", "ash", "ballad", "cedar", "coral", "echo", "fable"),
    *("marin", "nova", "onyx", "sage", "shimmer", "verse"),
}
_CARTESIA_VOICE = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_CACHE_BYTES = 256 << 20
_MOST_PREPARING = 16
_NAMES_SHOWN = 12


@dataclass(frozen=True)
class ResolvedVoice:
    """A stream keeps its own, so that replacing a stored voice does not change it."""

    name: str = ""
    key: str = ""
    talker: pb.Conditioning | None = None
    decoder: pb.Conditioning | None = None


class Voices:
    def __init__(self, plan: Plan, fleet: Fleet, store: VoiceStore) -> None:
        self.plan, self._fleet, self._store = plan, fleet, store
        self._prepared: BoundedCache[pb.PrepareVoiceResponse] = BoundedCache(_CACHE_BYTES)
        self._preparing: dict[str, asyncio.Task[pb.PrepareVoiceResponse]] = {}
        self._room = asyncio.Semaphore(_MOST_PREPARING)

    def further_voice(self, asked: str) -> str | None:
        """The one of the plan's `voices` that a request means, if it means one."""
        names = {name.casefold(): name for name in self.plan.voices}
        name = self.plan.voice_aliases.get(asked.lower(), asked)
        return names.get(name.casefold()) or (
            names.get(self.plan.default_voice.casefold()) if _is_default(name) else None
        )

    async def resolve(
        self, options: SpeechOptions, capabilities: Capabilities, *, is_model: bool = False
    ) -> ResolvedVoice:
        """`is_model`: the voice's name has chosen the model, so it names nothing within it."""
        name, references, embedding = "", options.references, options.speaker_embedding
        if (
            not is_model
            and not embedding
            and not any(reference.role == "speaker" for reference in references)
        ):
            found = await self._look_up(options.voice, capabilities)
            if isinstance(found, StoredVoice):
                embedding = found.speaker_embedding
                references = (
                    (Reference(found.audio, found.transcript), *references) if found.audio else references
                )
            elif capabilities.needs_reference:
                raise InvalidRequestError(
                    f"{self.plan.pipeline} has no voice of its own: send `ref_audio` or name a stored one",
                    param="voice",
                )
            else:
                name = found
        if not references and not embedding:
            return ResolvedVoice(name)
        check_voice_source(references, embedding, capabilities, self.plan)
        key = await asyncio.to_thread(_key, references, embedding)
        prepared = await self._prepare_once(key, references, embedding)
        return ResolvedVoice(name, key, prepared.talker, prepared.decoder)

    async def add(self, name: str, capabilities: Capabilities, **fields: Any) -> StoredVoice:
        """Store a voice, once the model has shown that it can use it."""
        check_voice_name(name)
        if name.casefold() in {"default", *(voice.casefold() for voice in capabilities.voices)}:
            raise InvalidRequestError(f"'{name}' is the name of a built-in voice", param="name")
        audio, embedding = fields.get("audio", b""), tuple(fields.get("speaker_embedding", ()))
        references = (Reference(audio, fields.get("transcript", "")),) if audio else ()
        if references or embedding:
            await self.resolve(
                SpeechOptions(references=references, speaker_embedding=embedding), capabilities
            )
        if references:
            clip = await asyncio.to_thread(self._clip, references[0])
            fields["duration_s"] = clip.samples.shape[0] / clip.sample_rate
        return await asyncio.to_thread(self._store.add, name, **fields)

    async def _look_up(self, asked: str, capabilities: Capabilities) -> StoredVoice | str:
        """A stored voice, or the name of a built-in one; the empty name is the model's default."""
        name = self.plan.voice_aliases.get(asked.lower(), asked)
        if found := await self._find(name, capabilities):
            return found
        if _is_default(name):
            name = self.plan.default_voice
            if not name or (found := await self._find(name, capabilities)):
                return found or ""
        if capabilities.open_voice_names:
            check_voice_name(name)
            return name
        stored = await asyncio.to_thread(self._store.list) if capabilities.max_speaker_clips else []
        known = ["default", *capabilities.voices, *self.plan.voices, *(voice.name for voice in stored)]
        shown = ", ".join(known[:_NAMES_SHOWN]) + (", ..." if len(known) > _NAMES_SHOWN else "")
        raise NotFoundError(f"unknown voice '{name[:100]}'; this server has: {shown}", param="voice")

    async def _find(self, name: str, capabilities: Capabilities) -> StoredVoice | str | None:
        built_in = next((voice for voice in capabilities.voices if voice.casefold() == name.casefold()), None)
        if built_in or not name or not capabilities.max_speaker_clips:
            return built_in
        return await asyncio.to_thread(self._store.get, name)

    async def _prepare_once(
        self, key: str, references: Sequence[Reference], embedding: Sequence[float]
    ) -> pb.PrepareVoiceResponse:
        """Requests for one voice share its preparation, which outlives any of them that hangs up."""
        if self._prepared.get(key) is None and key not in self._preparing:
            await self._room.acquire()
            if self._prepared.get(key) is None and key not in self._preparing:
                self._preparing[key] = detach(self._prepare(key, references, embedding))
            else:
                self._room.release()
        return self._prepared.get(key) or await asyncio.shield(self._preparing[key])

    async def _prepare(
        self, key: str, references: Sequence[Reference], embedding: Sequence[float]
    ) -> pb.PrepareVoiceResponse:
        try:
            clips = [await asyncio.to_thread(self._clip, reference) for reference in references]
            request = pb.PrepareVoiceRequest(voice_key=key, clips=clips, speaker_embedding=embedding)
            error = UnavailableError(self._fleet.talkers.unready_reason or "no talker is ready")
            for replica in self._fleet.talkers.candidates()[:2]:  # no more: the clip may be what kills them
                request.configuration_id = replica.configuration_id or ""
                try:
                    prepared: pb.PrepareVoiceResponse = await replica.call(
                        replica.talker_stub.PrepareVoice, request
                    )
                except UnavailableError as lost:
                    error = lost
                    continue
                self._prepared.put(key, prepared, prepared.ByteSize())
                return prepared
            raise error
        finally:
            del self._preparing[key]
            self._room.release()

    def _clip(self, reference: Reference) -> pb.Clip:
        limits = self.plan.limits
        samples, rate = decode_reference(
            reference.audio, max_bytes=limits.max_reference_bytes, max_s=limits.max_reference_s
        )
        return pb.Clip(
            samples=wire.pack_tensor(samples),
            sample_rate=rate,
            transcript=reference.transcript,
            role=reference.role,
        )


def _is_default(name: str) -> bool:
    return not name or name.lower() in _OPENAI_VOICES | {"default"} or bool(_CARTESIA_VOICE.fullmatch(name))


def _key(references: Sequence[Reference], embedding: Sequence[float]) -> str:
    parts = [(hashlib.sha256(r.audio).hexdigest(), r.transcript, r.role) for r in references]
    return hashlib.sha256(ascii((parts, tuple(embedding))).encode()).hexdigest()
