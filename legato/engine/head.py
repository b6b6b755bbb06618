"""The parts that a model gives the engine: its head, each request's prompt, and its backbone.

Beside its KV cache, all that a step needs (history, noise, a request's settings) is the *head's inputs*. The
host derives them once, from the frames so far, so the frames alone resume a segment. From then on they stay
on the device, where `Head.advance` moves them on by one frame at each step.

On a GPU, `Backbone.forward` and the head's `emit`, `embed` and `advance` are captured in CUDA graphs.
They must not read a tensor's value, make a shape that depends on one, or copy data from the host.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor, nn

from legato.contract.frames import Frames

HeadInputs = Mapping[str, NDArray[Any] | np.generic]
"""One row's inputs to `Head.emit`. Names, shapes and dtypes are the same for every row and step."""


@dataclass(frozen=True)
class Prefix:
    """The start of a prompt, whose KV can be reused: its first `positions` inputs, short of the prompt's
    last, equal those of any other prompt with this `key`."""

    key: str
    positions: int


@dataclass(frozen=True, eq=False)
class EmbeddedPrompt:
    """One request, as its model lays it out."""

    inputs: Tensor  # [positions, input_width]: the embedded prompt
    max_frames: int
    head_inputs: Callable[[Frames], HeadInputs]
    """From all the frames so far, the head's inputs for the next."""
    prefix: Prefix | None = None


@dataclass(frozen=True, eq=False)
class Emission:
    """The frame that a head made for each row, and whether that row has stopped."""

    stop: Tensor  # [rows] bool
    tokens: Tensor | None = None  # [rows, token_width]
    latents: Tensor | None = None  # [rows, latent_width]


class Head(nn.Module, ABC):
    """The part of a talker around its backbone: it embeds the last frame, and samples the next."""

    token_width: int = 0
    latent_width: int = 0
    keeps_last_frame: bool = False
    """Whether the frame that comes with the stop is audio, or only a stop mark."""

    @abstractmethod
    def blank_head_inputs(self) -> HeadInputs:
        """Any valid inputs, for warming up."""

    @abstractmethod
    def embed(self, tokens: Tensor, latents: Tensor, index: Tensor) -> Tensor:
        """The backbone inputs [n, input_width] that follow n frames.

        `tokens` is [n, token_width] int64, `latents` [n, latent_width] float32, and `index` [n] says where in
        its segment each frame lies. The frame that comes with a stop is embedded too, as are a few after it.
        """

    def advance(
        self, head_inputs: Mapping[str, Tensor], tokens: Tensor, latents: Tensor
    ) -> dict[str, Tensor]:
        """Those of the rows' stacked inputs that change, now that they have made these frames.

        The result must equal what `EmbeddedPrompt.head_inputs` would give.
        """
        return {}

    @abstractmethod
    def emit(self, hidden: Tensor, head_inputs: Mapping[str, Tensor]) -> Emission:
        """The next frames, from the backbone's outputs [rows, output_width] and the rows' stacked inputs."""


@dataclass(frozen=True)
class StockBackbone:
    """A description of the backbone from which vLLM can build and load its own copy."""

    architecture: str
    """`qwen2`, `gpt2` or `bailing_moe`."""
    config: Mapping[str, Any]
    """Sizes, under the names that the architecture's `config.json` has."""
    files: Sequence[Path]
    prefix: str
    """What the backbone's keys start with in `files`."""
