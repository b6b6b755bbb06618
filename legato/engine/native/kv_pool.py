"""The native engine's KV cache: pages that streams reserve whole, in a pool that grows up to a ceiling."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.typing import NDArray

from legato.contract.model import MemoryUse
from legato.errors import OverloadedError
from legato.nn.backbone import KvShape

PAGE_SIZE = 32
SCRATCH_PAGE = 0
"""Takes the writes of padding. No stream reads it."""

Pages = NDArray[np.int64]


def pages_for(positions: int) -> int:
    return -(-positions // PAGE_SIZE)


class KvPool:
    """A stream reserves its longest possible run when it opens, so none is ever evicted or stalled."""

    def __init__(
        self,
        shape: KvShape,
        dtype: torch.dtype,
        device: torch.device,
        limit_bytes: int,
        on_move: Callable[[], None],
    ) -> None:
        page = (PAGE_SIZE, 2, shape.heads, shape.head_size)
        self.layers = [torch.zeros(1, *page, dtype=dtype, device=device) for _ in range(shape.layers)]
        self._page_bytes = sum(layer.nbytes for layer in self.layers)
        self._on_move = on_move
        self._max_pages = max(0, limit_bytes // self._page_bytes)
        self._size = 0  # pages, not counting the scratch page
        self._free: list[int] = []

    @property
    def max_positions(self) -> int:
        return self._max_pages * PAGE_SIZE

    def memory(self) -> MemoryUse:
        used = self._size - len(self._free)
        return MemoryUse(used * self._page_bytes, self._max_pages * self._page_bytes)

    def reserve(self, positions: int) -> Pages:
        count = pages_for(positions)
        needed = self._size - len(self._free) + count
        if needed > self._max_pages:
            raise OverloadedError("the talker's KV cache is full")
        if needed > self._size:
            self.grow(max(needed, 2 * self._size) * PAGE_SIZE)
        return np.array([self._free.pop() for _ in range(count)], np.int64)

    def release(self, pages: Pages, written: int) -> None:
        # A mask does not hide a NaN, so one stream's overflow would otherwise reach the page's next owner.
        dirty = torch.from_numpy(pages[: pages_for(written)]).to(self.layers[0].device, non_blocking=True)
        for layer in self.layers:
            layer.index_fill_(0, dirty, 0)
        self._free.extend(pages[::-1].tolist())

    def read(self, pages: Pages, positions: int) -> torch.Tensor:
        """A stream's first positions, on the host: [layers, positions, 2, heads, head_size]."""
        cells = self._cells(pages, positions)
        return torch.stack([layer.flatten(0, 1)[cells] for layer in self.layers]).cpu()

    def write(self, pages: Pages, kv: torch.Tensor) -> None:
        """The reverse of `read`."""
        cells = self._cells(pages, kv.shape[1])
        for layer, part in zip(self.layers, kv.to(cells.device), strict=True):
            layer.flatten(0, 1).index_copy_(0, cells, part)

    def _cells(self, pages: Pages, positions: int) -> torch.Tensor:
        cells = (pages[:, None] * PAGE_SIZE + np.arange(PAGE_SIZE)).ravel()[:positions]
        return torch.from_numpy(cells).to(self.layers[0].device)

    def grow(self, positions: int) -> None:
        """Make room for `positions` in all, or for as many as the ceiling allows."""
        size = min(pages_for(positions), self._max_pages)
        if size <= self._size:
            return
        self._on_move()
        try:
            # A layer at a time, so that the old pool and the new never both exist.
            for number, layer in enumerate(self.layers):
                grown = layer.new_zeros(1 + size, *layer.shape[1:])
                grown[: 1 + self._size] = layer[: 1 + self._size]
                self.layers[number] = grown
        except torch.OutOfMemoryError as error:
            raise OverloadedError("the talker's device has no memory left for its KV cache") from error
        finally:
            torch.cuda.empty_cache()  # the old layers, which the other stage may need; nothing on a CPU
        self._free[:0] = range(size, self._size, -1)
        self._size = size
