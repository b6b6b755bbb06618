"""Sizes vLLM's KV cache by arithmetic.

Left to itself, vLLM watches the card's free memory while it loads. If code2wav loads there at the same time,
it counts that stage's memory as its own, or fails an assertion when some is freed.
"""

import math
from typing import Any

from legato.engine.vllm.architectures import Architecture
from legato.errors import ConfigurationError
from legato.nn.device import GIB

_WORKING_BYTES = 1 << 30
"""An allowance for vLLM's activations and graphs, and for the head's."""


def gpu_memory_arguments(
    architecture: Architecture,
    *,
    itemsize: int,
    cards: int,
    free_bytes: int,
    total_bytes: int,
    cache_bytes: int | None,
) -> dict[str, Any]:
    """`free_bytes` is what the head leaves of the stage's share of a card. `cache_bytes` is a cap."""
    weight_bytes = sum(map(math.prod, architecture.shapes.values())) * itemsize // cards
    left = free_bytes - weight_bytes - _WORKING_BYTES
    if left <= 0:
        raise ConfigurationError(
            f"vLLM needs {(weight_bytes + _WORKING_BYTES) / GIB:.1f} GiB on each card before any request, "
            f"but the talker's share leaves it {free_bytes / GIB:.1f} GiB: raise gpu_memory_utilization"
        )
    # Given a cache size, vLLM uses the share only to check that so much of the card is still free.
    return {
        "kv_cache_memory_bytes": min(left, cache_bytes or left),
        "gpu_memory_utilization": free_bytes / total_bytes,
    }
