"""Work that outlives whoever asked for it."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

Result = TypeVar("Result")


def detach(work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
    """Await it through `asyncio.shield`. If every caller has gone, its error is dropped, not logged."""
    task = asyncio.create_task(work)
    task.add_done_callback(lambda _: task.cancelled() or task.exception())
    return task
