"""What both ends of the stream between a gateway and a replica need."""

import asyncio
import hashlib
from collections import deque
from typing import Generic, TypeVar

from legato.v1 import stages_pb2 as pb
from legato.version import VERSION

RELEASE_KEY = "legato-release"
GATEWAY_KEY = "legato-gateway"
RELEASE = f"{VERSION}+{hashlib.sha256(pb.DESCRIPTOR.serialized_pb).hexdigest()[:8]}"
"""The version, with a hash of `stages.proto`, because that file may change between versions too."""

_BATCH_BYTES = 4 << 20

Item = TypeVar("Item", pb.Command, pb.Reply)


class Batches(Generic[Item]):
    """Gathers items while the last message is being written, so that many travel in one.

    Putting never blocks. Each turn's credit, or its one chunk in flight, bounds the queue.
    """

    def __init__(self) -> None:
        self._items: deque[Item] = deque()
        self._filled = asyncio.Event()

    def put(self, item: Item, *, urgent: bool = True) -> None:
        """An item that is not urgent travels with the next that is, which is at most a heartbeat away."""
        self._items.append(item)
        if urgent:
            self._filled.set()

    async def take(self) -> list[Item]:
        await self._filled.wait()
        batch: list[Item] = []
        size = 0
        while self._items and size < _BATCH_BYTES:
            batch.append(self._items.popleft())
            size += batch[-1].ByteSize()
        if not self._items:
            self._filled.clear()
        return batch
