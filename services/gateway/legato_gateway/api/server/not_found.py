"""A 404 that names the path which the client probably meant."""

from collections.abc import Collection

from starlette.types import Receive, Scope, Send

from legato.errors import NotFoundError
from legato_gateway.api.server.errors import error_response


async def not_found(paths: Collection[str], scope: Scope, receive: Receive, send: Send) -> None:
    message = f"{scope.get('method', 'WebSocket')} {scope['path'][:200]}: Not Found"
    if meant := _likeliest(scope["path"], paths):
        message += f". The path is {meant}: check the base URL"
    await error_response(NotFoundError(message), scope)(scope, receive, send)


def _likeliest(asked: str, paths: Collection[str]) -> str | None:
    """A wrong base URL spoils the start of a path, so take the one that shares the longest end with it."""
    parts = [part for part in asked.lower().split("/") if part]

    def shared_end(path: str) -> int:
        theirs = path.split("/")[1:]
        return max(size for size in range(len(theirs) + 1) if not size or parts[-size:] == theirs[-size:])

    best = max(sorted(paths, key=len), key=shared_end)
    return best if shared_end(best) else None
