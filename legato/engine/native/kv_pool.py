"""The native engine's KV cache: pages that slots take as they grow, in a pool that never moves."""

from collections import OrderedDict

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from legato.engine.head import Prefix
from legato.errors import ConfigurationError
from legato.nn.backbone import PAGE_SIZE, KvShape
from legato.nn.device import GIB
from legato.nn.transfer import upload

SCRATCH_PAGE = 0
"""Takes the writes of padding. No slot reads it."""
_MOST_PREFIXES = 256

Pages = NDArray[np.int64]


def pages_for(positions: int) -> int:
    return -(-positions // PAGE_SIZE)


def cells_of(pages: Pages, positions: NDArray[np.int64]) -> NDArray[np.int64]:
    return pages[positions // PAGE_SIZE] * PAGE_SIZE + positions % PAGE_SIZE


def position_bytes(shape: KvShape, dtype: torch.dtype) -> int:
    return 2 * shape.layers * shape.heads * shape.head_size * dtype.itemsize


class KvPool:
    """The KV cache's memory on the device.

    Pages that no slot holds keep the KV of prompts' shared prefixes, until a slot needs them.

    The pool is allocated once, because graphs hold its address. A CPU commits a page's memory only when it is
    first taken.
    """

    def __init__(self, shape: KvShape, dtype: torch.dtype, device: torch.device, limit_bytes: int) -> None:
        self.page_bytes = PAGE_SIZE * position_bytes(shape, dtype)
        self.size = max(0, limit_bytes // self.page_bytes)  # not counting the scratch page
        cells = (1 + self.size) * PAGE_SIZE
        try:
            self.kv = torch.empty(
                shape.layers, 2, cells, shape.heads, shape.head_size, dtype=dtype, device=device
            )
        except torch.OutOfMemoryError as error:
            raise ConfigurationError(
                f"{device} has no room for the talker's KV cache of {limit_bytes / GIB:.1f} GiB: "
                "lower gpu_memory_utilization, or set kv_cache_memory_bytes"
            ) from error
        self._free = list(range(self.size, 0, -1))  # a stack, so that a CPU touches few pages
        self._reserved = 0
        self._blank = np.zeros(1 + self.size, np.bool_)
        self._prefixes: OrderedDict[Prefix, Pages] = OrderedDict()
        self._clear(np.array([SCRATCH_PAGE]))

    def reserve(self, count: int) -> Pages:
        """The caller sees to it that slots hold no more than `size` pages in all."""
        while len(self._free) < count:
            self._forget_oldest_prefix()
        self._reserved += count
        pages = self._take(count)
        self._clear(pages)
        return pages

    def release(self, pages: Pages, written: int) -> None:
        self._reserved -= len(pages)
        self._give_back(pages, written)

    def remember(self, pages: Pages, prefix: Prefix) -> None:
        count = pages_for(prefix.positions)
        if prefix in self._prefixes or self._reserved + count > self.size:
            return
        while len(self._free) < count or len(self._prefixes) >= _MOST_PREFIXES:
            self._forget_oldest_prefix()
        self._prefixes[prefix] = self._take(count)
        self._copy(pages, self._prefixes[prefix], prefix.positions)

    def recall(self, pages: Pages, prefix: Prefix) -> bool:
        if prefix not in self._prefixes:
            return False
        self._prefixes.move_to_end(prefix)
        self._copy(self._prefixes[prefix], pages, prefix.positions)
        return True

    def _take(self, count: int) -> Pages:
        return np.array([self._free.pop() for _ in range(count)], np.int64)

    def _give_back(self, pages: Pages, written: int) -> None:
        self._blank[pages[: pages_for(written)]] = False
        self._clear(pages)  # now, when no newcomer is waiting for it
        self._free.extend(pages[::-1].tolist())

    def _forget_oldest_prefix(self) -> None:
        prefix, pages = self._prefixes.popitem(last=False)
        self._give_back(pages, prefix.positions)

    def _clear(self, pages: Pages) -> None:
        """A mask does not hide a NaN, so what a page held before could otherwise reach its next owner."""
        stale = pages[~self._blank[pages]]
        if len(stale):
            self.kv.unflatten(2, (-1, PAGE_SIZE)).index_fill_(2, self._upload(stale), 0)
            self._blank[stale] = True

    def _copy(self, source: Pages, target: Pages, positions: int) -> None:
        read, written = (self._upload(cells_of(pages, np.arange(positions))) for pages in (source, target))
        self.kv.index_copy_(2, written, self.kv.index_select(2, read))

    def _upload(self, indices: NDArray[np.int64]) -> Tensor:
        return upload(torch.from_numpy(indices), self.kv.device)
