"""A backbone's two passes over one KV pool. On a GPU, one graph replay is one whole step."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from legato.engine.native.kv_pool import SCRATCH_PAGE, Pages, cells_of, pages_for
from legato.engine.runner import PromptSlice
from legato.engine.state import DeviceState
from legato.nn.backbone import PAGE_SIZE, Backbone, PagedKv
from legato.nn.graphs import Graphed
from legato.nn.kernels.paged_attention import PagedAttention, PageTable
from legato.nn.ladders import doublings, ladder, rung
from legato.nn.state_pool import StateRow
from legato.nn.transfer import upload

PREFILL_TILE = 16
"""A packed prefill is a batch whose rows each hold this many positions of one prompt."""
_FEWEST_TILES = 4

# Page tables are padded to these lengths, which have graphs. A batch with a longer row runs without one.
_LENGTHS_READ_IN_PLACE = (4096,)
_LENGTHS_GATHERED = (256, 512, 1024, 2048)

_Slices = Sequence[tuple[PromptSlice, Pages]]


def page_table_bytes(state: DeviceState, max_positions: int) -> int:
    return state.size * pages_for(max_positions) * torch.int64.itemsize


class Passes:
    """The prefill pass and the decode pass of a backbone, each padded to the shapes that have a graph."""

    def __init__(
        self,
        backbone: Backbone,
        state: DeviceState,
        kv: Tensor,
        *,
        max_rows: int,
        max_prefill: int,
        max_positions: int,
        graphs: bool,
    ) -> None:
        self._backbone, self._state, self._kv = backbone, state, kv
        # Each row of the state has its page table here. Those of padding name only the scratch page.
        self._tables = torch.full((state.size, pages_for(max_positions)), SCRATCH_PAGE, device=kv.device)
        self._decode = Graphed(self._decode_pass, kv.device, graphs)
        self._prefill = Graphed(self._prefill_pass, kv.device, graphs)
        self.padded = self._decode.enabled
        self._blank = kv.new_zeros(PREFILL_TILE, backbone.input_width)

        self._batch_sizes = ladder(max_rows)
        self._tile_counts = doublings(_FEWEST_TILES, -(-max_prefill // PREFILL_TILE))
        in_place = all(op.uses_triton for op in backbone.modules() if isinstance(op, PagedAttention))
        lengths = _LENGTHS_READ_IN_PLACE if in_place else _LENGTHS_GATHERED
        self._table_widths = sorted({pages_for(min(length, max_positions)) for length in lengths})

    def capture(self) -> None:
        """Every graph that there will be. Largest first: the others then fit in the memory that it took."""
        if self.padded:
            for width in reversed(self._table_widths):
                for rows in reversed(self._batch_sizes):
                    self.rehearse_decode(rows, width)
                for tiles in reversed(self._tile_counts):
                    self.rehearse_prefill(tiles, width)
        self._decode.seal()
        self._prefill.seal()

    def rehearse_decode(self, rows: int, width: int | None = None) -> None:
        """A step of a typical length that touches only the scratch page, by default at its costliest."""
        width = width or self._table_widths[-1]
        length = min(_LENGTHS_GATHERED[0], width * PAGE_SIZE)
        padding = self._state.padding_at(length - 1)
        self._decode(self._state.batch([replace(padding) for _ in range(rows)], rows), width=width)

    def rehearse_prefill(self, tiles: int | None = None, width: int | None = None) -> None:
        self._launch_prefill(
            [], PREFILL_TILE, tiles or self._tile_counts[-1], width or self._table_widths[-1]
        )

    def set_pages(self, rows: Sequence[tuple[StateRow, Pages]]) -> None:
        """A table is filled out with its last page, so that a row reads only its own."""
        columns = np.arange(self._tables.shape[1])
        tables = torch.from_numpy(np.array([pages.take(columns, mode="clip") for _, pages in rows]))
        targets = torch.tensor([row.target for row, _ in rows])
        self._tables.index_copy_(0, upload(targets, self._kv.device), upload(tables, self._kv.device))

    def decode(self, rows: Sequence[StateRow], pages: int) -> Tensor:
        """`pages` is the most that any of the rows holds."""
        size = rung(self._batch_sizes, len(rows)) if self.padded else len(rows)
        return self._decode(self._state.batch(rows, size), width=self._table_width(pages))[: len(rows)]

    def prefill(self, slices: _Slices) -> None:
        # A CPU pays for every position of padding, and a lone slice needs none.
        lone = len(slices) == 1 and self._kv.is_cpu and not self.padded
        tile = len(slices[0][0].inputs) if lone else PREFILL_TILE
        tiles = sum(-(-len(part.inputs) // tile) for part, _ in slices)
        width = self._table_width(pages_for(max(part.start + len(part.inputs) for part, _ in slices)))
        self._launch_prefill(slices, tile, rung(self._tile_counts, tiles) if self.padded else tiles, width)

    def _launch_prefill(self, slices: _Slices, tile: int, tiles: int, width: int) -> None:
        """A slice is padded at its front, so each tile ends on a real position and sees none beyond."""
        indices = np.repeat([[0], [SCRATCH_PAGE * PAGE_SIZE], [StateRow().source]], tiles * tile, axis=1)
        positions, cells, rows = indices
        inputs, end = list[Tensor](), 0
        for part, pages in slices:
            count = len(part.inputs)
            padding = -count % tile
            end += padding + count
            positions[end - count : end] = real = np.arange(part.start, part.start + count)
            cells[end - count : end] = cells_of(pages, real)
            rows[end - count : end] = part.reservation.row.target
            inputs += [self._blank[:padding], part.inputs]
        inputs.append(self._blank[:1].expand(tiles * tile - end, -1))
        self._prefill(torch.from_numpy(indices), torch.cat(inputs).unflatten(0, (tiles, tile)), width=width)

    def _decode_pass(self, batch: Tensor, *, width: int) -> Tensor:
        embedded, counters, *head_inputs = self._state.read(batch)
        table, positions = self._tables[batch[0], :width], counters[:, :1]
        cells = (positions % PAGE_SIZE).add(table.gather(1, positions // PAGE_SIZE), alpha=PAGE_SIZE)
        cache = PagedKv(self._kv, positions, cells[:, 0], PageTable(table, positions[:, 0] + 1))
        return self._state.speak(
            batch, self._backbone(embedded[:, None], cache)[:, 0], counters, *head_inputs
        )

    def _prefill_pass(self, indices: Tensor, inputs: Tensor, *, width: int) -> None:
        positions, cells, rows = indices.unflatten(1, (len(inputs), -1))
        table = PageTable(self._tables[rows[:, -1], :width], positions[:, -1] + 1)
        self._backbone(inputs, PagedKv(self._kv, positions, cells.flatten(), table))

    def _table_width(self, pages: int) -> int:
        return rung(self._table_widths, pages) if self.padded and pages <= self._table_widths[-1] else pages
