"""/v1/audio/voices: list, upload and delete."""

import asyncio
from typing import Any

from fastapi import APIRouter, Request
from pydantic import Field, Json
from starlette.datastructures import UploadFile

from legato.errors import InvalidRequestError
from legato_gateway.doors.openai.fields import Message, parse
from legato_gateway.stream.core import Gateway
from legato_gateway.voices.store import StoredVoice


class _Upload(Message):
    name: str
    consent: str = Field(min_length=1)
    ref_text: str = ""
    speaker_description: str = ""
    speaker_embedding: Json[list[float]] | None = None


def voice_routes(gateway: Gateway) -> APIRouter:
    router = APIRouter(prefix="/v1/audio/voices")

    @router.get("")
    async def list_voices() -> dict[str, Any]:
        built_in = gateway.model.capabilities.voices
        stored = await asyncio.to_thread(gateway.store.list)
        return {
            "voices": sorted({*built_in, *(voice.name for voice in stored)}, key=str.casefold),
            "uploaded_voices": [_describe(voice) for voice in stored],
        }

    @router.post("")
    async def add_voice(request: Request) -> dict[str, Any]:
        async with request.form(max_files=1, max_fields=16) as form:
            upload = parse(
                _Upload, {key: value for key, value in form.items() if isinstance(value, str) and value}
            )
            sample = form.get("audio_sample")
            audio, mime_type = b"", ""
            if isinstance(sample, UploadFile):
                audio, mime_type = await sample.read(), sample.content_type or ""
        if bool(audio) == bool(upload.speaker_embedding):
            raise InvalidRequestError(
                "send either a file as audio_sample or a list as speaker_embedding", param="audio_sample"
            )
        voice = await gateway.add_voice(
            upload.name,
            audio=audio,
            transcript=upload.ref_text,
            speaker_embedding=upload.speaker_embedding or (),
            description=upload.speaker_description,
            consent=upload.consent,
            mime_type=mime_type,
        )
        return {"success": True, "voice": _describe(voice)}

    @router.delete("/{name:path}")
    async def delete_voice(name: str) -> dict[str, Any]:
        await asyncio.to_thread(gateway.store.delete, name)
        return {"success": True, "message": f"deleted the voice {name!r}"}

    return router


def _describe(voice: StoredVoice) -> dict[str, Any]:
    optional = {"ref_text": voice.transcript, "speaker_description": voice.description}
    return {
        "name": voice.name,
        "consent": voice.consent,
        "created_at": voice.created_at,
        "file_size": voice.audio_size,
        "mime_type": voice.mime_type,
        "embedding_source": "direct" if voice.speaker_embedding else "audio",
        "embedding_dim": len(voice.speaker_embedding) or None,
        **{key: value for key, value in optional.items() if value},
    }
