"""ElevenLabs' routes: those that speak, and the lists of voices and models."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.routing import APIRoute
from starlette.routing import Match
from starlette.types import Scope

from legato_gateway.api.catalog import ListedVoice, find_voice, model_names, usable_voices
from legato_gateway.api.elevenlabs.fields import VoiceUpload
from legato_gateway.api.elevenlabs.socket_routes import add_socket_routes
from legato_gateway.api.elevenlabs.speech_routes import add_speech_routes
from legato_gateway.api.server.errors import is_elevenlabs
from legato_gateway.api.server.upload import read_upload
from legato_gateway.gateway import Gateway


class _RouteForElevenLabs(APIRoute):
    """Shares its path with one of OpenAI's, which other clients get."""

    def matches(self, scope: Scope) -> tuple[Match, Scope]:
        return super().matches(scope) if is_elevenlabs(scope) else (Match.NONE, {})


def add_elevenlabs_routes(app: FastAPI, gateway: Gateway) -> None:
    """Call it before OpenAI's routes are added."""
    add_speech_routes(app, gateway)
    add_socket_routes(app, gateway)

    async def models() -> list[dict[str, Any]]:
        facts = {
            "can_do_text_to_speech": True,
            "maximum_text_length_per_request": gateway.plan.limits.max_text_chars,
        }
        return [{"model_id": name, "name": name, **facts} for name in model_names(gateway.plan)]

    app.router.add_api_route("/v1/models", models, route_class_override=_RouteForElevenLabs)

    @app.get("/v1/voices")
    @app.get("/v2/voices")
    async def voices(request: Request) -> dict[str, Any]:
        """All on one page."""
        search = request.query_params.get("search", "").casefold()
        listed = await usable_voices(gateway, request.state.caller.identity)
        found = [_describe(one) for one in listed if search in f"{one.name} {one.description}".casefold()]
        return {"voices": found, "has_more": False, "total_count": len(found), "next_page_token": None}

    @app.post("/v1/voices/add")
    async def add_voice(request: Request) -> dict[str, Any]:
        upload, audio, mime_type = await read_upload(request, VoiceUpload, "files")
        voice = await gateway.add_voice(
            request.state.caller.identity,
            upload.name,
            replace=False,
            shared=False,
            audio=audio,
            transcript=upload.ref_text,
            description=upload.description,
            mime_type=mime_type,
        )
        return {"voice_id": voice.name, "requires_verification": False}

    @app.get("/v1/voices/{voice_id}")
    async def voice(voice_id: str, request: Request) -> dict[str, Any]:
        return _describe(await find_voice(gateway, request.state.caller.identity, voice_id, "voice_id"))

    @app.delete("/v1/voices/{voice_id}")
    async def delete_voice(voice_id: str, request: Request) -> dict[str, str]:
        await gateway.delete_voice(request.state.caller.identity, voice_id)
        return {"status": "ok"}


def _describe(voice: ListedVoice) -> dict[str, Any]:
    return {
        "voice_id": voice.name,
        "name": voice.name,
        "category": "cloned" if voice.created_at else "premade",
        "description": voice.description,
        "labels": {"language": voice.language} if voice.language else {},
        "is_owner": voice.editable,
        "created_at_unix": voice.created_at or None,
    }
