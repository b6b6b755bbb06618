"""Batched sampling on the device, with randomness that depends only on a segment's seed and position.

A draw is an exponential race: every token id gets a random waiting time, and the one with the largest
probability over time wins. Unlike a walk along the cumulative sum, the winner hardly ever changes with
rounding, so a segment says the same alone, in a batch and on another device.
"""

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from legato.nn.kernels.noise import Uniform


def draw_key(seed: int, index: int) -> NDArray[np.int64]:
    """What a head's inputs hold so that a `Sampler` can draw a segment's frame `index`."""
    return np.array([seed, index], np.int64)


def next_key(key: Tensor) -> Tensor:
    """From the rows' stacked draw keys [rows, 2], those of their next frames."""
    return torch.cat([key[:, :1], key[:, 1:] + 1], dim=1)


class Sampler(nn.Module):
    """Draws one token for each row, with temperature, top-k and top-p.

    A `top_k` of 0 or less keeps every token, and a `temperature` of 0 is greedy.

    `top_p_of_all` measures `top_p` against the whole distribution, not against what `top_k` leaves. Samplers
    that draw for the same frame are independent if their `salt` differs.
    """

    def __init__(
        self,
        top_k: int = -1,
        top_p: float = 1.0,
        temperature: float = 1.0,
        top_p_of_all: bool = False,
        salt: int = 0,
    ) -> None:
        super().__init__()
        self.top_k, self.top_p, self.temperature = top_k, top_p, temperature
        self.top_p_of_all, self.salt = top_p_of_all, salt
        self.uniform = Uniform()

    def forward(self, logits: Tensor, key: Tensor) -> Tensor:
        """logits [rows, vocabulary] and the rows' stacked draw keys give token ids [rows]."""
        if self.temperature == 0:
            return logits.argmax(-1)
        logits = logits.float() / self.temperature
        size = logits.shape[-1]
        log_waits = self.uniform(key, size, self.salt).log_().neg_().log_()
        count = min(self.top_k, size) if self.top_k > 0 else size
        if count == size and self.top_p >= 1:
            return (logits - log_waits).argmax(-1)

        best, ids = logits.topk(count)
        if self.top_p < 1:
            mass = (best - (logits if self.top_p_of_all else best).logsumexp(-1, keepdim=True)).exp()
            best = best.masked_fill(mass.cumsum(-1) - mass >= self.top_p, -torch.inf)
        winner = (best - log_waits.gather(-1, ids)).argmax(-1, keepdim=True)
        return ids.gather(-1, winner)[:, 0]


def penalise_repeats(logits: Tensor, seen: Tensor, penalty: float) -> Tensor:
    """Make the ids in `seen` [rows, n] less likely, each once however often it is listed."""
    scores = logits.gather(-1, seen)
    return logits.scatter(-1, seen, torch.where(scores > 0, scores / penalty, scores * penalty))
