"""A backbone's two passes over one KV pool. On a GPU, one graph replay is one whole step."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from legato.engine.head import Head
from legato.engine.head_adapter import HeadAdapter
from legato.engine.native.kv_pool import SCRATCH_PAGE, Pages, cells_of, pages_for
from legato.engine.runner import PendingStep, PromptSlice, Row
from legato.nn.backbone import PAGE_SIZE, Backbone, PagedKv
from legato.nn.graphs import Graphed, doublings, ladder, rung
from legato.nn.kernels.paged_attention import PagedAttention, PageTable

PREFILL_TILE = 16
"""A packed prefill is a batch whose rows each hold this many positions of one prompt."""
_FEWEST_TILES = 4

# Page tables are padded to these lengths, which have graphs. A batch with a longer row runs without one.
_LENGTHS_READ_IN_PLACE = (4096,)
_LENGTHS_GATHERED = (256, 512, 1024, 2048)

_SCRATCH: Pages = np.array([SCRATCH_PAGE])


class Passes:
    def __init__(
        self,
        backbone: Backbone,
        head: Head,
        kv: Tensor,
        *,
        max_rows: int,
        max_prefill: int,
        max_positions: int,
        graphs: bool,
    ) -> None:
        self._backbone, self._kv = backbone, kv
        self._ends = HeadAdapter(head, max_rows, kv.device)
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
        self._launch_decode([self._blank_row(length - 1)] * rows, width)

    def rehearse_prefill(self, tiles: int | None = None, width: int | None = None) -> None:
        self._launch_prefill(
            [], PREFILL_TILE, tiles or self._tile_counts[-1], width or self._table_widths[-1]
        )

    def decode(self, rows: Sequence[Row[Pages]]) -> PendingStep:
        count = len(rows)
        if self.padded and (padding := rung(self._batch_sizes, count) - count):
            rows = [*rows, *[self._blank_row(0)] * padding]
        spoken = self._launch_decode(rows, self._table_width(1 + max(row.position for row in rows)))
        return self._ends.fetch(spoken[:count])

    def prefill(self, slices: Sequence[PromptSlice[Pages]]) -> None:
        # A CPU pays for every position of padding, and a lone slice needs none.
        lone = len(slices) == 1 and self._kv.is_cpu and not self.padded
        tile = len(slices[0].inputs) if lone else PREFILL_TILE
        tiles = sum(-(-len(part.inputs) // tile) for part in slices)
        width = self._table_width(max(part.start + len(part.inputs) for part in slices))
        self._launch_prefill(slices, tile, rung(self._tile_counts, tiles) if self.padded else tiles, width)

    def _launch_decode(self, rows: Sequence[Row[Pages]], width: int) -> Tensor:
        positions = np.array([row.position for row in rows])
        table = _page_table([row.reservation for row in rows], width)
        cells = table[np.arange(len(rows)), positions // PAGE_SIZE] * PAGE_SIZE + positions % PAGE_SIZE
        places = torch.from_numpy(np.stack([positions, cells, positions + 1]))
        return self._decode(places, torch.from_numpy(table), *self._ends.inputs(rows))

    def _launch_prefill(
        self, slices: Sequence[PromptSlice[Pages]], tile: int, tiles: int, width: int
    ) -> None:
        """A slice is padded at its front, so each tile ends on a real position and sees none beyond."""
        positions = np.zeros(tiles * tile, np.int64)
        cells = np.full_like(positions, SCRATCH_PAGE * PAGE_SIZE)
        owners, inputs, end = list[Pages](), list[Tensor](), 0
        for part in slices:
            count = len(part.inputs)
            padding = -count % tile
            end += padding + count
            positions[end - count : end] = real = np.arange(part.start, part.start + count)
            cells[end - count : end] = cells_of(part.reservation, real)
            owners += [part.reservation] * ((padding + count) // tile)
            inputs += [self._blank[:padding], part.inputs]
        spare = tiles - len(owners)
        self._prefill(
            torch.from_numpy(np.stack([positions, cells])),
            torch.from_numpy(positions[tile - 1 :: tile] + 1),
            torch.from_numpy(_page_table(owners + [_SCRATCH] * spare, width)),
            torch.cat([*inputs, self._blank[:1].expand(spare * tile, -1)]).unflatten(0, (tiles, tile)),
        )

    def _decode_pass(self, places: Tensor, table: Tensor, *inputs: Tensor) -> Tensor:
        positions, cells, lengths = places
        embedded, *head_inputs = self._ends.feed(*inputs)
        cache = PagedKv(self._kv, positions[:, None], cells, PageTable(table, lengths))
        return self._ends.speak(self._backbone(embedded[:, None], cache)[:, 0], *head_inputs)

    def _prefill_pass(self, places: Tensor, lengths: Tensor, table: Tensor, inputs: Tensor) -> None:
        positions, cells = places
        self._backbone(
            inputs, PagedKv(self._kv, positions.view(len(inputs), -1), cells, PageTable(table, lengths))
        )

    def _table_width(self, length: int) -> int:
        pages = pages_for(length)
        return rung(self._table_widths, pages) if self.padded and pages <= self._table_widths[-1] else pages

    def _blank_row(self, position: int) -> Row[Pages]:
        return self._ends.blank_row(_SCRATCH, position, self._blank[0])


def _page_table(reservations: Sequence[Pages], width: int) -> Pages:
    """[rows, width]. A short row repeats its last page, so that it reads only its own."""
    columns = np.arange(width)
    return np.array([pages.take(columns, mode="clip") for pages in reservations])
