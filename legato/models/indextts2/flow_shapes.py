"""Which shapes of the flow's step get a CUDA graph at start-up, and which of them a batch is padded to."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_ROWS = (1, 2, 3, 4, 6, 8, 12)
_FRAMES = (128, 256, 384, 448, 512, 576, 640, 704, 768, 896, 1024, 1280, 1536, 1792, 2048, 2560, 3072)
_NEW = (64, 128, 192, 256, 320, 448, 640, 896, 1280)
# Launching a step's kernels one by one takes the host about as long, by estimate, as an H100 takes over
# this much work. A larger step gains nothing from a graph.
_LAUNCH_WORK = 8192


class Shape(NamedTuple):
    """The size of a batch in the flow: its rows, each row's frames, and how many of those are new."""

    rows: int
    frames: int
    new: int

    @property
    def work(self) -> float:
        """In frames through the transformer. The head reads only new ones, for half as much again."""
        return self.rows * (self.frames + self.new / 2)

    def holds(self, other: "Shape") -> bool:
        return self.rows >= other.rows and self.frames >= other.frames and self.new >= other.new


def choose_shapes(limit: int, max_rows: int, most_new: int | None, reach: int) -> list[Shape]:
    """At most `limit`, largest first: each in turn is the one that saves most over all likely batches.

    `most_new` bounds the new frames of a window, if anything does, and the head reads `reach` before them.
    """
    widths = [new for before, new in zip((0, *_NEW), _NEW, strict=False) if before < (most_new or _NEW[-1])]
    shapes = [
        Shape(rows, frames, new)
        for rows in _ROWS
        for frames in _FRAMES
        for new in widths
        if rows <= max_rows and new + reach <= frames and Shape(rows, frames, new).work < _LAUNCH_WORK
    ]
    costs = np.array([[graph.work if graph.holds(batch) else np.inf for batch in shapes] for graph in shapes])
    best = np.full(len(shapes), float(_LAUNCH_WORK))
    # By the time saved as a share of the batch's own, or large batches would take all the graphs.
    weights = np.array([1 / batch.work for batch in shapes])
    chosen = []
    for _ in range(min(limit, len(shapes))):
        pick = int((np.maximum(best - costs, 0) @ weights).argmax())
        best = np.minimum(best, costs[pick])
        chosen.append(shapes[pick])
    return sorted(chosen, key=lambda shape: -shape.work)


def padded(batch: Shape, graphs: Sequence[Shape]) -> Shape:
    """The cheapest of `graphs` that holds `batch`, or else `batch` itself."""
    holders = (graph for graph in graphs if graph.holds(batch))
    return min(holders, key=lambda graph: graph.work, default=batch)
