"""Puts the routes together."""

import time
from functools import partial
from pathlib import Path
from typing import Any

import prometheus_client
from fastapi import FastAPI, Request, Response, WebSocket
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from legato.errors import LegatoError, UnavailableError
from legato_gateway.doors.api_keys import ApiKeys
from legato_gateway.doors.http.errors import describe, error_response
from legato_gateway.doors.http.guard import Guard
from legato_gateway.doors.http.reply import LazyResponse
from legato_gateway.doors.http.settings import DoorSettings
from legato_gateway.doors.openai.batch_route import speak_batch
from legato_gateway.doors.openai.fields import BatchRequest, SpeechRequest, parse
from legato_gateway.doors.openai.media import MediaReader
from legato_gateway.doors.openai.orders import Desk, model_names
from legato_gateway.doors.openai.socket_route import converse
from legato_gateway.doors.openai.speech_route import speak
from legato_gateway.doors.openai.voice_routes import voice_routes
from legato_gateway.stream.core import Gateway

_PLAYGROUND = Path(__file__).parents[1] / "playground"
_PLAYGROUND_HEADERS = {"Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"}
_CLIENT_CLOSED_REQUEST = 499


def create_app(gateway: Gateway, settings: DoorSettings) -> FastAPI:
    limits = gateway.plan.limits
    desk = Desk(gateway, MediaReader(settings, limits.max_reference_bytes))
    started_at = int(time.time())
    app = FastAPI(title="Legato", openapi_url=None)
    app.add_middleware(Guard, keys=ApiKeys(settings.api_keys), limits=limits)
    _report_errors(app)

    # Bodies are parsed here, not by FastAPI, so that a bare `curl -d` works and errors have OpenAI's shape.
    @app.post("/v1/audio/speech")
    async def speech(request: Request) -> Response:
        return LazyResponse(
            partial(speak, desk, parse(SpeechRequest, await request.body())), limits.idle_timeout_s
        )

    @app.post("/v1/audio/speech/batch")
    async def batch(request: Request) -> Response:
        fields = parse(BatchRequest, await request.body())
        return LazyResponse(partial(speak_batch, desk, fields), limits.idle_timeout_s)

    @app.websocket("/v1/audio/speech/stream")
    async def stream(socket: WebSocket) -> None:
        await converse(desk, socket)

    app.include_router(voice_routes(gateway))

    @app.get("/v1/models")
    async def models() -> dict[str, Any]:
        card = {"object": "model", "created": started_at, "owned_by": "legato", "root": gateway.plan.model}
        return {"object": "list", "data": [{"id": name, **card} for name in model_names(gateway.plan)]}

    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health() -> dict[str, str]:
        if reason := gateway.unready_reason:
            raise UnavailableError(reason)
        return {"status": "ok"}

    @app.get("/metrics")
    async def metrics() -> Response:
        return Response(prometheus_client.generate_latest(), media_type=prometheus_client.CONTENT_TYPE_LATEST)

    @app.get("/")
    async def playground() -> Response:
        return FileResponse(_PLAYGROUND / "index.html", headers=_PLAYGROUND_HEADERS)

    app.mount("/playground", StaticFiles(directory=_PLAYGROUND))
    return app


def _report_errors(app: FastAPI) -> None:
    @app.exception_handler(LegatoError)
    async def ours(request: Request, error: LegatoError) -> Response:
        return error_response(error)

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        message = f"{request.method} {request.url.path}: {error.detail}"
        return JSONResponse({"error": describe(error.status_code, message)}, error.status_code, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def hung_up(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=_CLIENT_CLOSED_REQUEST)
