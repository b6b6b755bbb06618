"""OpenAI's routes, with vLLM-Omni's additions, and again in the shape that Open WebUI reads."""

import time
from functools import partial
from typing import Any

from fastapi import FastAPI, Request, Response, WebSocket

from legato.errors import UnavailableError
from legato_gateway.api.catalog import check_model, model_names, usable_voices
from legato_gateway.api.openai.batch_route import speak_batch
from legato_gateway.api.openai.fields import BatchRequest, SpeechRequest
from legato_gateway.api.openai.media import MediaReader
from legato_gateway.api.openai.reader import RequestReader, is_openai_model
from legato_gateway.api.openai.socket_route import converse
from legato_gateway.api.openai.speech_route import speak
from legato_gateway.api.openai.voice_routes import add_voice_routes
from legato_gateway.api.server.reply import answer
from legato_gateway.gateway import Gateway
from legato_gateway.keys import listing_code


def add_openai_routes(app: FastAPI, gateway: Gateway, media: MediaReader) -> None:
    reader, started_at = RequestReader(gateway, media), int(time.time())

    def card(name: str) -> dict[str, Any]:
        plan = gateway.plan.find_model(name) or gateway.plan
        facts = {"object": "model", "created": started_at, "owned_by": "legato", "root": plan.model}
        return {"id": name, **facts, "name": plan.name, "capabilities": _capabilities(gateway, plan.name)}

    @app.post("/v1/audio/speech")
    @app.post("/openwebui/v1/audio/speech")
    @app.post("/openwebui/{code}/v1/audio/speech")
    async def speech(request: Request) -> Response:
        return await answer(request, SpeechRequest, partial(speak, reader), reader.limits)

    @app.post("/v1/audio/speech/batch")
    async def batch(request: Request) -> Response:
        return await answer(request, BatchRequest, partial(speak_batch, reader), reader.limits)

    @app.websocket("/v1/audio/speech/stream")
    async def stream(socket: WebSocket) -> None:
        await converse(reader, socket)

    add_voice_routes(app, gateway)

    @app.get("/v1/models")
    @app.get("/openwebui/v1/models")
    @app.get("/openwebui/{code}/v1/models")
    async def models() -> dict[str, Any]:
        return {"object": "list", "data": [card(name) for name in model_names(gateway.plan)]}

    @app.get("/v1/models/{name:path}")
    async def model(name: str) -> dict[str, Any]:
        if not is_openai_model(name):
            check_model(name, gateway.plan, "model")
        return card(name or gateway.plan.model)

    @app.get("/openwebui/base-path")
    async def open_webui_base_path(request: Request) -> dict[str, Any]:
        """Open WebUI sends no key for its lists, so a code in its base URL stands for one."""
        return {"base_path": f"/openwebui/{listing_code(request.state.caller.identity)}/v1"}

    @app.get("/openwebui/v1/audio/models")
    @app.get("/openwebui/{code}/v1/audio/models")
    async def open_webui_models() -> dict[str, Any]:
        return {"models": [{"id": name} for name in model_names(gateway.plan)]}

    @app.get("/openwebui/v1/audio/voices")
    @app.get("/openwebui/{code}/v1/audio/voices")
    async def open_webui_voices(request: Request) -> dict[str, Any]:
        voices = await usable_voices(gateway, request.state.caller.identity)
        return {"voices": [{"id": voice.name, "name": voice.name} for voice in voices]}


def _capabilities(gateway: Gateway, model: str) -> dict[str, Any] | None:
    try:
        can = gateway.model_info(model).capabilities
    except UnavailableError:  # the names can be listed before the model has loaded
        return None
    return {
        "can_clone": can.max_speaker_clips > 0,
        "needs_reference": can.needs_reference,
        "takes_instructions": can.instructions,
        "extra_params": list(can.params),
        "audio_params": list(can.audio_params),
    }
