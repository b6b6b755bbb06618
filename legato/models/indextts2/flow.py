"""The flow-matching solver: guided Euler steps, batched over segments at different steps."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import torch
from torch import Tensor

from legato.models.indextts2.config import MEL_BINS, STYLE_WIDTH
from legato.models.indextts2.dit import Dit
from legato.models.indextts2.flow_shapes import Shape, padded
from legato.nn.graphs import Graphed
from legato.nn.transfer import upload

_MOST_PADDING = 0.25  # of a row in a batch; beyond that, a batch of its own is cheaper


@dataclass(eq=False)
class Solve:
    """One window of one segment, on its way from noise to mel."""

    x: Tensor  # [new frames, MEL_BINS] float32
    condition: Tensor  # [known + new frames, width]
    step: int = 0


class Flow:
    """Solves windows of mel, a few Euler steps in each call."""

    def __init__(
        self, dit: Dit, *, guidance: float, max_rows: int, budget: int, graphs: Sequence[Shape]
    ) -> None:
        """`budget` is the frames times steps of one `advance`. `graphs` are captured now, in their order."""
        self.dit = dit
        self._max_rows, self._budget = max_rows, budget
        self._device = dit.norm_table.device
        sizes = (0, MEL_BINS), (1, dit.cond_projection.in_features), (STYLE_WIDTH,)
        self._no_condition = dit.condition(*(torch.zeros(size, device=self._device) for size in sizes))
        step = partial(_euler_step, dit, guidance, self._no_condition)
        self._step = Graphed(step, self._device, enabled=bool(graphs))
        self._graphs = graphs if self._step.enabled else ()
        for shape in self._graphs:
            self.rehearse(shape)
        self._step.seal()

    def rehearse(self, shape: Shape) -> None:
        """One step that belongs to no segment."""
        x = torch.zeros(shape.new, MEL_BINS, device=self._device)
        self._run([Solve(x, self._no_condition.expand(shape.frames, -1))] * shape.rows, shape, 1)

    def begin(self, known: Tensor, content: Tensor, style: Tensor, noise: Tensor) -> Solve:
        """Continue the mel `known` by `len(noise)` frames. `content` covers both."""
        return Solve(noise, self.dit.condition(known, content, style))

    def is_done(self, solve: Solve) -> bool:
        return solve.step == self.dit.steps

    def advance(self, solves: Sequence[Solve]) -> None:
        """Take as many steps as the budget allows, and at least one."""
        allowed = max(1, self._budget // max(1, sum(len(solve.condition) for solve in solves)))
        for batch in self._batches(solves):
            steps = min(allowed, self.dit.steps - max(solve.step for solve in batch))
            exact = Shape(len(batch), len(batch[0].condition), max(len(solve.x) for solve in batch))
            for solve, row in zip(batch, self._run(batch, padded(exact, self._graphs), steps), strict=False):
                solve.x = row[-len(solve.x) :].clone()  # a graph's output is overwritten by its next replay
                solve.step += steps

    def _batches(self, solves: Sequence[Solve]) -> Iterator[list[Solve]]:
        rest = sorted(solves, key=lambda solve: -len(solve.condition))
        while rest:
            shortest = (1 - _MOST_PADDING) * len(rest[0].condition)
            batch = [solve for solve in rest[: self._max_rows] if len(solve.condition) >= shortest]
            yield batch
            rest = rest[len(batch) :]

    def _run(self, batch: list[Solve], shape: Shape, steps: int) -> Tensor:
        rows = batch + batch[-1:] * (shape.rows - len(batch))
        x = _end_together([solve.x for solve in rows], shape.new)
        condition = _end_together([solve.condition for solve in rows], shape.frames)
        schedule = [
            [(len(row.condition), len(row.x), row.step + taken) for row in rows] for taken in range(steps)
        ]
        for progress in upload(torch.tensor(schedule), self._device):
            x = self._step(x, condition, progress)
        return x


def _euler_step(
    dit: Dit, guidance: float, no_condition: Tensor, x: Tensor, condition: Tensor, progress: Tensor
) -> Tensor:
    """`progress` [rows, 3] is each row's real frames, how many of them are new, and its step."""
    lengths, new, step = progress.repeat(2, 1).unbind(1)
    conditions = torch.cat([condition, no_condition.expand_as(condition)])
    guided, plain = dit(x.repeat(2, 1, 1), conditions, lengths, step).float().chunk(2)
    is_known = torch.arange(x.shape[1], 0, -1, device=x.device) > new[: len(x), None]
    return x.add(torch.lerp(plain, guided, 1 + guidance), alpha=1 / dit.steps).masked_fill_(
        is_known[..., None], 0
    )


def _end_together(rows: list[Tensor], frames: int) -> Tensor:
    """[rows, frames, width], with zeros on the left."""
    stacked = rows[0].new_zeros(len(rows), frames, rows[0].shape[1])
    for padded_row, row in zip(stacked, rows, strict=True):
        padded_row[frames - len(row) :] = row
    return stacked
