"""From what a request says about its voice to what the stages need."""

import asyncio
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from legato.audio.decode import decode_reference
from legato.cache import BoundedCache
from legato.contract.capabilities import Capabilities
from legato.deploy.plan import Plan
from legato.errors import InvalidRequestError, UnavailableError
from legato.transport import wire
from legato.transport.tasks import detach
from legato.v1 import stages_pb2 as pb
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.options import check_voice_source
from legato_gateway.request import Reference, SpeechOptions
from legato_gateway.voices.file import StoredVoice
from legato_gateway.voices.library import VoiceLibrary
from legato_gateway.voices.naming import VoiceNames

_CACHE_BYTES = 256 << 20
_MOST_PREPARING = 16


@dataclass(frozen=True)
class ResolvedVoice:
    """A voice as the stages take it. An utterance keeps its own, even if the stored voice is replaced."""

    name: str = ""
    key: str = ""
    talker: pb.Conditioning | None = None
    decoder: pb.Conditioning | None = None


class Voices:
    """Resolves voices for one model, and keeps those that its talker has prepared from recordings."""

    def __init__(self, plan: Plan, fleet: Fleet, library: VoiceLibrary) -> None:
        self.plan, self._fleet, self._library = plan, fleet, library
        self._prepared: BoundedCache[pb.PrepareVoiceResponse] = BoundedCache(_CACHE_BYTES)
        self._preparing: dict[str, asyncio.Task[pb.PrepareVoiceResponse]] = {}
        self._room = asyncio.Semaphore(_MOST_PREPARING)

    async def resolve(
        self, options: SpeechOptions, capabilities: Capabilities, *, is_model: bool = False
    ) -> ResolvedVoice:
        """`is_model`: the voice's name has chosen the model, so it names nothing within it."""
        key = ""
        name, references, embedding = "", options.references, options.speaker_embedding
        if not is_model and not options.has_own_voice:
            found = await VoiceNames(self.plan, capabilities, self._library).look_up(
                options.caller.identity, options.voice
            )
            if isinstance(found, StoredVoice):
                embedding = found.speaker_embedding
                if found.audio:
                    references = (Reference(found.audio, found.transcript), *references)
                if not options.references:  # nothing is left to hash, so no thread is needed
                    key = _key(references, embedding, [found.audio_sha256])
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
        if not key:
            digests = await asyncio.to_thread(
                lambda: [hashlib.sha256(r.audio).hexdigest() for r in references]
            )
            key = _key(references, embedding, digests)
        prepared = await self._prepare_once(key, references, embedding)
        return ResolvedVoice(name, key, prepared.talker, prepared.decoder)

    async def try_out(
        self, capabilities: Capabilities, audio: bytes, transcript: str, embedding: Sequence[float]
    ) -> float:
        """Raise unless the model can use this voice. Return the length of its recording in seconds."""
        references = (Reference(audio, transcript),) if audio else ()
        if references or embedding:
            options = SpeechOptions(references=references, speaker_embedding=tuple(embedding))
            await self.resolve(options, capabilities)
        if not references:
            return 0.0
        clip = await asyncio.to_thread(self._clip, references[0])
        return float(clip.samples.shape[0] / clip.sample_rate)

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


def _key(references: Sequence[Reference], embedding: Sequence[float], digests: Sequence[str]) -> str:
    parts = [(digest, r.transcript, r.role) for r, digest in zip(references, digests, strict=False)]
    return hashlib.sha256(ascii((parts, tuple(embedding))).encode()).hexdigest()
