"""/v1/audio/voices: list, upload and delete."""

from typing import Annotated, Any

from fastapi import FastAPI, Request
from pydantic import Field, Json

from legato.errors import InvalidRequestError
from legato_gateway.api.catalog import check_model
from legato_gateway.api.json_input import Message
from legato_gateway.api.server.upload import read_upload
from legato_gateway.gateway import SHARED, Gateway, StoredVoice


class VoiceUpload(Message):
    """The fields of the form that stores a voice, beside its file."""

    name: str
    consent: str
    ref_text: str = ""
    speaker_description: str = ""
    speaker_embedding: Json[Annotated[list[float], Field(fail_fast=True)]] | None = None
    replace: bool = False
    shared: bool = False


def add_voice_routes(app: FastAPI, gateway: Gateway) -> None:
    @app.get("/v1/audio/voices")
    async def list_voices(request: Request) -> dict[str, Any]:
        check_model(model := request.query_params.get("model", ""), gateway.plan, "model")
        built_in, cloner = gateway.built_in_voices(model), gateway.cloning_model(model)
        who = request.state.caller.identity
        stored = await gateway.stored_voices(who)
        return {
            "voices": sorted(
                {voice.name for voice in built_in} | {voice.name for voice in stored}, key=str.casefold
            ),
            "uploaded_voices": [_describe(voice) for voice in stored],
            "languages": {voice.name: voice.language for voice in built_in if voice.language},
            "models": {voice.name: cloner.model for voice in stored if cloner}
            | {voice.name: voice.model for voice in built_in},
            "key": who.name or None,
            "admin": who.admin,
        }

    @app.post("/v1/audio/voices")
    async def add_voice(request: Request) -> dict[str, Any]:
        upload, audio, mime_type = await read_upload(
            request, VoiceUpload, "audio_sample", unless="speaker_embedding"
        )
        if bool(audio) == bool(upload.speaker_embedding):
            raise InvalidRequestError(
                "send either a file as audio_sample or a list as speaker_embedding", param="audio_sample"
            )
        voice = await gateway.add_voice(
            request.state.caller.identity,
            upload.name,
            replace=upload.replace,
            shared=upload.shared,
            audio=audio,
            transcript=upload.ref_text,
            speaker_embedding=upload.speaker_embedding or (),
            description=upload.speaker_description,
            consent=upload.consent,
            mime_type=mime_type,
        )
        as_openai = {"id": voice.name, "name": voice.name, "created_at": voice.created_at}
        as_openai |= {"object": "audio.voice", "type": "audio_sample"}
        return {"success": True, "voice": _describe(voice), **as_openai}

    @app.delete("/v1/audio/voices/{name:path}")
    async def delete_voice(name: str, request: Request) -> dict[str, Any]:
        await gateway.delete_voice(request.state.caller.identity, name)
        return {"success": True, "message": f"deleted the voice {name!r}"}


def _describe(voice: StoredVoice) -> dict[str, Any]:
    optional = {
        "consent": voice.consent,
        "ref_text": voice.transcript,
        "speaker_description": voice.description,
    }
    return {
        "name": voice.name,
        "shared": voice.owner == SHARED,
        "created_at": voice.created_at,
        "file_size": voice.audio_size,
        "mime_type": voice.mime_type,
        "embedding_source": "direct" if voice.speaker_embedding else "audio",
        "embedding_dim": len(voice.speaker_embedding) or None,
        **{key: value for key, value in optional.items() if value},
    }
