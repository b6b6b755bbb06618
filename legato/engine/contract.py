"""What a model gives the engine.

The KV cache is a stream's only state on the device. Whatever else a step needs (history, noise, a request's
settings) is a *cue*, derived on the host from the frames so far. So the frames alone resume a stream, and any
stream can take any row of a batch.

On a GPU, `Backbone.forward`, `Head.embed` and `Head.emit` are captured in CUDA graphs. They must not read a
tensor's value, make a shape that depends on one, or copy data from the host.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from legato.models.interface import Frames

Cue = Mapping[str, NDArray[Any] | np.generic]
"""One row's inputs to `Head.emit`. Names, shapes and dtypes are the same for every row and step."""


@dataclass(frozen=True)
class Prefix:
    """Says that a prompt's first `positions` inputs, short of its last, are those of any other with `key`."""

    key: str
    positions: int


@dataclass(frozen=True, eq=False)
class Script:
    """One request, as its model lays it out."""

    inputs: Tensor  # [positions, input_width]: the embedded prompt
    max_frames: int
    cue: Callable[[Frames], Cue]
    """From all the frames so far, the cue for the next."""
    prefix: Prefix | None = None


@dataclass(frozen=True, eq=False)
class Emission:
    stop: Tensor  # [rows] bool
    tokens: Tensor | None = None  # [rows, token_width]
    latents: Tensor | None = None  # [rows, latent_width]


class Head(nn.Module, ABC):
    """All of a talker's step but the backbone."""

    token_width: int = 0
    latent_width: int = 0
    keeps_last_frame: bool = False
    """Whether the frame that comes with the stop is audio, or only a stop mark."""

    @abstractmethod
    def blank_cue(self) -> Cue:
        """Any valid cue, for warming up."""

    @abstractmethod
    def embed(self, tokens: Tensor, latents: Tensor, index: Tensor) -> Tensor:
        """The backbone inputs [n, input_width] that follow n frames.

        `tokens` is [n, token_width] int64, `latents` [n, latent_width] float32, and `index` [n] says where in
        its segment each frame lies.
        """

    @abstractmethod
    def emit(self, hidden: Tensor, cue: Mapping[str, Tensor]) -> Emission:
        """The next frames, from the backbone's outputs [rows, output_width] and the rows' stacked cues."""


class Attention(Protocol):
    """Decides what each position sees, and owns any cache."""

    positions: Tensor  # [rows, n] int64

    def __call__(self, layer: int, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        """q [rows, n, heads, size] and k, v [rows, n, kv_heads, size] give [rows, n, heads * size]."""


@dataclass(frozen=True)
class KvShape:
    layers: int
    heads: int
    head_size: int


class Backbone(nn.Module, ABC):
    """A causal transformer from embeddings to hidden states, as the native engine runs it."""

    kv: KvShape
    input_width: int

    @abstractmethod
    def forward(self, x: Tensor, attention: Attention) -> Tensor:
        """[rows, n, input_width] to [rows, n, output_width]."""


@dataclass(frozen=True)
class StockBackbone:
    """The same transformer, named so that vLLM can build and load its own."""

    architecture: str
    """`qwen2`, `gpt2` or `bailing_moe`."""
    config: Mapping[str, Any]
    """Sizes, under the names that the architecture's `config.json` has."""
    files: Sequence[Path]
    prefix: str
    """What the backbone's keys start with in `files`."""
