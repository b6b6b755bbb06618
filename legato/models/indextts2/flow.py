"""The flow-matching solver: guided Euler steps, batched over streams that may each be at a different step."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from legato.models.indextts2.config import MEL_BINS, STYLE_WIDTH
from legato.models.indextts2.dit import Dit
from legato.nn.graphs import Graphed

_GRAPH_GRID = 64  # frames
_MOST_PADDING = 0.25  # of a row in a batch; beyond that, a batch of its own is cheaper

Shape = tuple[int, int, int]  # rows, frames, new frames


@dataclass(eq=False)
class Solve:
    """One window of one stream, on its way from noise to mel."""

    x: Tensor  # [new frames, MEL_BINS] float32
    condition: Tensor  # [known + new frames, width]
    step: int = 0


class RecurringShapes:
    """Chooses which shapes get a graph.

    A capture stalls every stream, so a shape must first have been used `threshold` times, and a full set is
    never evicted piecemeal: it is dropped whole if it served under half of the last `period` uses.
    """

    def __init__(self, limit: int, threshold: int, period: int = 8192) -> None:
        self._limit, self._threshold, self._period = limit, threshold, period
        self._chosen: set[Shape] = set()
        self._uses: Counter[Shape] = Counter()

    def admit(self, shape: Shape, uses: int) -> bool:
        if self._uses[shape] >= self._threshold and len(self._chosen) < self._limit:
            self._chosen.add(shape)
        self._uses[shape] += uses
        return shape in self._chosen

    def drop_stale(self) -> bool:
        """Whether the chosen shapes have just been dropped, and their graphs should go too."""
        if self._uses.total() < self._period:
            return False
        served = sum(self._uses[shape] for shape in self._chosen)
        stale = len(self._chosen) == self._limit and 2 * served < self._uses.total()
        self._uses.clear()
        if stale:
            self._chosen.clear()
        return stale


class Flow:
    def __init__(self, dit: Dit, *, guidance: float, max_rows: int, budget: int, max_graphs: int) -> None:
        """`budget` is the frames times steps of one `advance`. `max_graphs` may be 0."""
        self.dit = dit
        self._guidance, self._max_rows, self._budget = guidance, max_rows, budget
        self._device = dit.norm_table.device
        self._graphed = Graphed(self._step, self._device, enabled=max_graphs > 0)
        self._shapes = RecurringShapes(max_graphs if self._graphed.enabled else 0, threshold=dit.steps)
        sizes = (0, MEL_BINS), (1, dit.cond_projection.in_features), (STYLE_WIDTH,)
        self._no_condition = dit.condition(*(torch.zeros(size, device=self._device) for size in sizes))

    def begin(self, known: Tensor, content: Tensor, style: Tensor, noise: Tensor) -> Solve:
        """Continue the mel `known` by `len(noise)` frames. `content` covers both."""
        return Solve(noise, self.dit.condition(known, content, style))

    def is_done(self, solve: Solve) -> bool:
        return solve.step == self.dit.steps

    def advance(self, solves: Sequence[Solve]) -> None:
        """Take as many steps as the budget allows, and at least one."""
        allowed = max(1, self._budget // max(1, sum(len(solve.condition) for solve in solves)))
        for batch in self._batches(solves):
            self._run(batch, min(allowed, self.dit.steps - max(solve.step for solve in batch)))

    def _batches(self, solves: Sequence[Solve]) -> Iterator[list[Solve]]:
        rest = sorted(solves, key=lambda solve: -len(solve.condition))
        while rest:
            shortest = (1 - _MOST_PADDING) * len(rest[0].condition)
            batch = [solve for solve in rest[: self._max_rows] if len(solve.condition) >= shortest]
            yield batch
            rest = rest[len(batch) :]

    def _run(self, batch: Sequence[Solve], steps: int) -> None:
        lengths = torch.tensor([len(solve.condition) for solve in batch])
        new = torch.tensor([len(solve.x) for solve in batch])
        rows, frames, width = len(batch), int(lengths.max()), int(new.max())

        if self._shapes.drop_stale():
            self._graphed.reset()
        padded_width = _round_up(width)
        padded_frames = _round_up(max(frames, padded_width + self.dit.wavenet.reach))
        graphed = self._shapes.admit((rows, padded_frames, padded_width), steps)
        if graphed:
            frames, width = padded_frames, padded_width

        x = _end_together([solve.x for solve in batch], width)
        condition = _end_together([solve.condition for solve in batch], frames)
        first = torch.tensor([solve.step for solve in batch])
        lengths, new, first = torch.stack([lengths, new, first]).to(self._device)
        for taken in range(steps):
            x = (self._graphed if graphed else self._step)(x, condition, lengths, new, first + taken)
        for solve, row in zip(batch, x, strict=True):
            solve.x = row[-len(solve.x) :].clone()  # a graph's output is overwritten by its next replay
            solve.step += steps

    def _step(self, x: Tensor, condition: Tensor, lengths: Tensor, new: Tensor, step: Tensor) -> Tensor:
        conditions = torch.cat([condition, self._no_condition.expand_as(condition)])
        velocities = self.dit(x.repeat(2, 1, 1), conditions, lengths.repeat(2), step.repeat(2))
        guided, plain = velocities.float().chunk(2)
        velocity = guided + self._guidance * (guided - plain)
        is_known = torch.arange(x.shape[1], 0, -1, device=x.device) > new[:, None]
        return (x + velocity / self.dit.steps).masked_fill_(is_known[..., None], 0)


def _round_up(frames: int) -> int:
    return -(-frames // _GRAPH_GRID) * _GRAPH_GRID


def _end_together(rows: list[Tensor], frames: int) -> Tensor:
    """[rows, frames, width], with zeros on the left."""
    stacked = pad_sequence(rows, batch_first=True, padding_side="left")
    return torch.nn.functional.pad(stacked, (0, 0, frames - stacked.shape[1], 0))
