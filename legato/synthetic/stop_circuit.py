"""A small circuit, wired into random weights, that makes a talker stop after a plausible time.

Left to chance, a random stop head fires at once or never, which is no use for tests or capacity planning.
So two channels of the residual stream are set aside. In `TALLY`, each syllable of text counts up and each
patch that the talker made counts down. One attention head averages that over all positions into `BALANCE`,
and the stop head fires when it turns negative.
"""

from collections.abc import Iterable, MutableMapping, Sequence
from dataclasses import dataclass

from torch import Tensor

TALLY, BALANCE = 0, 1
MARK = 0
"""The latent channel that is about `MARK_SIZE` in a patch that the talker made, and zero in a clip's."""
MARK_SIZE = 4.0


@dataclass(frozen=True)
class Wire:
    """Makes some outputs of a linear layer `gain * input[source] + bias`."""

    layer: str
    output: int | slice
    source: int | None = None
    gain: float = 1.0
    bias: float = 0.0


def reserve(layers: Iterable[str]) -> list[Wire]:
    """Keep layers that write to the residual stream off the two channels."""
    return [Wire(layer, slice(TALLY, BALANCE + 1)) for layer in layers]


def average(query: str, value: str, out: str, head_size: int, first_value: int = 0) -> list[Wire]:
    """Turn an attention layer's first head, which with no query attends evenly, into the mean of `TALLY`."""
    return [Wire(query, slice(head_size)), Wire(value, first_value, TALLY), Wire(out, BALANCE, 0)]


def connect(tensors: MutableMapping[str, Tensor], wires: Iterable[Wire]) -> None:
    """Apply, in order, the wires whose layers are among `tensors`."""
    for wire in wires:
        if (weight := tensors.get(f"{wire.layer}.weight")) is not None:
            weight[wire.output] = 0
            if wire.source is not None:
                weight[wire.output, wire.source] = wire.gain
        if (bias := tensors.get(f"{wire.layer}.bias")) is not None:
            bias[wire.output] = wire.bias


def count_syllables(embeddings: Tensor, spoken: Sequence[int]) -> None:
    """Bring a random embedding table [vocabulary, width] to unit scale, and give it its `TALLY`."""
    embeddings *= embeddings.shape[1] ** 0.5
    embeddings[:, TALLY : BALANCE + 1] = 0
    embeddings[list(spoken), TALLY] = 1
