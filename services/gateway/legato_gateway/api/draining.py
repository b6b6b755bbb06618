"""How a stopping gateway lets go of its sockets."""

import asyncio
from collections.abc import Callable
from typing import NoReturn

from legato.errors import UnavailableError
from legato_gateway.gateway import Gateway

_POLL_S = 0.02


class StoppingError(UnavailableError):
    def __init__(self) -> None:
        super().__init__("the server is stopping: connect again", retry_after_s=0.0)


def refuse_if_stopping(gateway: Gateway) -> None:
    if gateway.draining.is_set():
        raise StoppingError


async def stop_between_turns(gateway: Gateway, is_speaking: Callable[[], bool]) -> NoReturn:
    """A turn is spoken whole or not begun, so a client that connects again knows what to send again."""
    await gateway.draining.wait()
    while is_speaking():  # noqa: ASYNC110 - once in a process's life
        await asyncio.sleep(_POLL_S)
    raise StoppingError
