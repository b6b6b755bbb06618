"""Puts the HTTP and WebSocket routes together, behind one guard."""

import asyncio
from functools import partial
from pathlib import Path

import prometheus_client
from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, HTTPConnection
from starlette.routing import Route, WebSocketRoute
from starlette.types import Scope

from legato.errors import InvalidRequestError, LegatoError, NotFoundError, UnavailableError
from legato.transport.launch import GatewayLaunch
from legato.version import VERSION
from legato_gateway import metrics
from legato_gateway.api.cartesia.routes import add_cartesia_routes
from legato_gateway.api.deepgram.routes import add_deepgram_routes
from legato_gateway.api.elevenlabs.routes import add_elevenlabs_routes
from legato_gateway.api.openai.media import MediaReader
from legato_gateway.api.openai.routes import add_openai_routes
from legato_gateway.api.openapi.document import openapi_document
from legato_gateway.api.server.errors import REQUEST_ID_HEADER, error_response
from legato_gateway.api.server.guard import Guard, credential
from legato_gateway.api.server.not_found import not_found
from legato_gateway.api.server.origins import Origins
from legato_gateway.gateway import Gateway

_PLAYGROUND = Path(__file__).parent / "playground"
_PLAYGROUND_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",  # or a browser would mix the cached modules of two releases
}
_HEADERS_FOR_PAGES = (
    *(REQUEST_ID_HEADER, "Retry-After", "Retry-After-Ms"),
    *(f"X-Legato-{name}" for name in ("Sample-Rate", "Seed", "Outcome", "Dropped-Chars", "Model")),
)
_CLIENT_CLOSED_REQUEST = 499


class _WrongMethodError(InvalidRequestError):
    http_status = 405


class _PlaygroundFiles(StaticFiles):
    async def get_response(self, path: str, scope: Scope) -> Response:
        response = await super().get_response(path, scope)
        response.headers.update(_PLAYGROUND_HEADERS)
        return response


def create_app(gateway: Gateway, launch: GatewayLaunch) -> FastAPI:
    origins = Origins(launch.allowed_origins)
    app = FastAPI(title="Legato", openapi_url=None)
    app.add_middleware(Guard, origins=origins, gateway=gateway)
    if origins.allowed:  # outside the guard: a preflight has no key, and a page must be able to read a 401
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins.allowed,
            allow_methods=["*"],
            allow_headers=["*"],
            expose_headers=_HEADERS_FOR_PAGES,
        )
    add_elevenlabs_routes(app, gateway)
    add_deepgram_routes(app, gateway)
    add_openai_routes(app, gateway, MediaReader(launch))
    add_cartesia_routes(app, gateway)
    _add_open_routes(app, gateway)
    _report_errors(app)
    return app


def _add_open_routes(app: FastAPI, gateway: Gateway) -> None:
    @app.api_route("/health", methods=["GET", "HEAD"])
    async def health(request: Request) -> dict[str, object]:
        needs_all = request.query_params.get("all", "").lower() in ("true", "1")
        if reason := gateway.unready_reason or (needs_all and gateway.awaited()):
            raise UnavailableError(reason)
        return {"status": "ok"} | ({"pending": pending} if (pending := gateway.pending()) else {})

    @app.get("/metrics")
    async def scrape(request: Request) -> Response:
        # A scraper whose key has gone gets no 401: it must not lose the series that alerts need.
        admin = gateway.keys.is_admin(credential(request))
        return Response(metrics.render(per_key=admin), media_type=prometheus_client.CONTENT_TYPE_LATEST)

    @app.get("/openapi.json")
    async def openapi() -> Response:
        return JSONResponse(await asyncio.to_thread(openapi_document))

    @app.get("/")
    async def playground(request: Request) -> Response:
        headers = _PLAYGROUND_HEADERS | {"Vary": "Accept"}
        if request.headers.get("accept", "").startswith("application/json"):  # as Cartesia's SDKs ask
            return JSONResponse({"ok": gateway.unready_reason is None, "version": VERSION}, headers=headers)
        return FileResponse(_PLAYGROUND / "index.html", headers=headers)

    app.mount("/playground", _PlaygroundFiles(directory=_PLAYGROUND))


def _report_errors(app: FastAPI) -> None:
    paths = [route.path for route in app.routes if isinstance(route, Route | WebSocketRoute)]
    app.router.default = partial(not_found, paths)

    @app.exception_handler(LegatoError)
    async def ours(request: HTTPConnection, error: LegatoError) -> Response:
        return error_response(error, request.scope)

    @app.exception_handler(HTTPException)
    async def routing(request: Request, error: HTTPException) -> Response:
        # Besides these two, Starlette raises only for a form that it cannot read.
        kind = {404: NotFoundError, 405: _WrongMethodError}.get(error.status_code, InvalidRequestError)
        message = f"{request.method} {request.url.path}: {error.detail}"
        return error_response(kind(message), request.scope, error.headers)

    @app.exception_handler(ClientDisconnect)
    async def hung_up(request: Request, error: ClientDisconnect) -> Response:
        return Response(status_code=_CLIENT_CLOSED_REQUEST)
