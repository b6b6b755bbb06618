"""The native runner: a PyTorch backbone over the KV pool. On a GPU, one graph replay is one whole step."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import pad

from legato.cache import BoundedCache
from legato.contract.model import MemoryUse
from legato.contract.settings import StageSettings
from legato.engine.head import Head, Prefix
from legato.engine.native.attention import PagedAttention
from legato.engine.native.kv_pool import PAGE_SIZE, SCRATCH_PAGE, KvPool, Pages, pages_for
from legato.engine.runner import HeadAdapter, Row, Runner, StepResult
from legato.errors import ConfigurationError
from legato.nn.backbone import Backbone
from legato.nn.graphs import Graphed, doublings, ladder, rung

_SHORTEST_BUCKET = 256
_SHORTEST_PREFILL = 64
_USUAL_POSITIONS = 2048
"""Graphs and memory for streams up to this long are ready at start-up. Longer ones get theirs on demand."""

_PREFIX_BYTES = 256 << 20
"""Of host memory, for the KV of prompts' shared prefixes."""

_SCRATCH: Pages = np.array([SCRATCH_PAGE])


class NativeRunner(Runner[Pages]):
    def __init__(
        self,
        backbone: Backbone,
        head: Head,
        settings: StageSettings,
        *,
        max_positions: int,
        max_prefill: int,
        cache_bytes: int,
    ) -> None:
        weight = next(backbone.parameters())
        self.device, self.dtype = weight.device, weight.dtype
        self._backbone = backbone
        self._ends = HeadAdapter(head)
        self._prefixes: BoundedCache[Tensor] = BoundedCache(_PREFIX_BYTES)
        self._decode = Graphed(self._decode_pass, self.device, not settings.enforce_eager)
        self._prefill = Graphed(self._prefill_pass, self.device, not settings.enforce_eager)
        self._pool = KvPool(backbone.kv, self.dtype, self.device, cache_bytes, self._forget_graphs)
        if self._pool.max_positions == 0:
            raise ConfigurationError(
                "the talker has no memory left for a KV cache: raise gpu_memory_utilization or "
                "kv_cache_memory_bytes"
            )
        self.max_positions = min(max_positions, self._pool.max_positions)
        self.max_prefill = min(max_prefill, self.max_positions)
        self._batch_sizes = ladder(settings.max_num_seqs)
        self._prefill_sizes = doublings(_SHORTEST_PREFILL, self.max_prefill)
        self._page_counts = doublings(pages_for(_SHORTEST_BUCKET), pages_for(self.max_positions))
        self._blank = weight.new_zeros(backbone.input_width)

        if self._decode.enabled:
            # Growing costs every graph a new capture, so start with a pool that seldom has to.
            usual = 2 * settings.max_num_seqs * min(_USUAL_POSITIONS, self.max_positions)
            self._pool.grow(self._pool.max_positions if settings.kv_cache_memory_bytes else usual)
            self._capture_usual_shapes()

    def reserve(self, prefill: int, steps: int) -> Pages:
        return self._pool.reserve(prefill + steps)

    def release(self, seat: Pages, written: int) -> None:
        self._pool.release(seat, written)

    def memory(self) -> MemoryUse:
        return self._pool.memory()

    def prefill(self, seat: Pages, start: int, inputs: Tensor) -> None:
        count = len(inputs)
        padding = rung(self._prefill_sizes, count) - count if self._prefill.enabled else 0
        positions = np.arange(start, start + count)
        cells = seat[positions // PAGE_SIZE] * PAGE_SIZE + positions % PAGE_SIZE
        self._prefill(
            torch.from_numpy(np.pad(positions, (0, padding)))[None],
            torch.from_numpy(np.pad(cells, (0, padding), constant_values=SCRATCH_PAGE * PAGE_SIZE))[None],
            self._page_table([seat], start + count),
            pad(inputs, (0, 0, 0, padding))[None],
        )

    def remember(self, seat: Pages, prefix: Prefix) -> None:
        kv = self._pool.read(seat, prefix.positions)
        self._prefixes.put(prefix.key, kv, kv.nbytes)

    def recall(self, seat: Pages, prefix: Prefix) -> bool:
        kv = self._prefixes.get(prefix.key)
        if kv is None or kv.shape[1] != prefix.positions:
            return False
        self._pool.write(seat, kv)
        return True

    def decode(self, rows: Sequence[Row[Pages]]) -> StepResult:
        count = len(rows)
        if self._decode.enabled and count not in self._batch_sizes:
            rows = [*rows, *[self._blank_row(0)] * (rung(self._batch_sizes, count) - count)]
        spoken = self._decode(
            torch.tensor([[row.position] for row in rows]),
            torch.tensor([[_cell(row.seat, row.position)] for row in rows]),
            self._page_table([row.seat for row in rows], 1 + max(row.position for row in rows)),
            *self._ends.feed_inputs(rows),
            *self._ends.head_inputs_inputs(rows),
        )
        return self._ends.fetch(spoken[:count])

    def _prefill_pass(self, positions: Tensor, cells: Tensor, pages: Tensor, inputs: Tensor) -> None:
        self._backbone(inputs, PagedAttention(self._pool.layers, positions, cells, pages))

    def _decode_pass(
        self,
        positions: Tensor,
        cells: Tensor,
        pages: Tensor,
        tokens: Tensor,
        latents: Tensor,
        index: Tensor,
        opening: Tensor,
        *head_inputs: Tensor,
    ) -> Tensor:
        inputs = self._ends.feed(tokens, latents, index, opening)
        hidden = self._backbone(inputs[:, None], PagedAttention(self._pool.layers, positions, cells, pages))
        return self._ends.speak(hidden[:, 0], *head_inputs)

    def _page_table(self, seats: Sequence[Pages], length: int) -> Tensor:
        """[rows, pages]. A short row repeats its last page under the mask, so it reads only its own."""
        count = pages_for(length)
        columns = np.arange(rung(self._page_counts, count) if self._decode.enabled else count)
        return torch.from_numpy(np.array([seat.take(columns, mode="clip") for seat in seats]))

    def _blank_row(self, position: int) -> Row[Pages]:
        return self._ends.blank_row(_SCRATCH.repeat(pages_for(position + 1)), position, self._blank)

    def _capture_usual_shapes(self) -> None:
        # Largest first: the smaller graphs then fit in the memory that the first one took.
        for pages in reversed(self._page_counts):
            length = pages * PAGE_SIZE
            if length > _USUAL_POSITIONS:
                continue
            for size in reversed(self._batch_sizes):
                self.decode([self._blank_row(length - 1)] * size)
            for size in reversed(self._prefill_sizes):
                count = min(size, length)
                self.prefill(_SCRATCH.repeat(pages), length - count, self._blank.expand(count, -1))

    def _forget_graphs(self) -> None:
        self._decode.reset()
        self._prefill.reset()


def _cell(pages: Pages, position: int) -> int:
    return int(pages[position // PAGE_SIZE]) * PAGE_SIZE + position % PAGE_SIZE
