"""The few sizes that batches are padded to, so that few CUDA graphs need capturing."""

from bisect import bisect_left
from collections.abc import Sequence


def ladder(limit: int) -> tuple[int, ...]:
    """Batch sizes 1, 2, 4, 8, 16 ... 64 by eights, then four to each doubling, ending at `limit`."""
    sizes = [1]
    while (size := sizes[-1]) < limit:
        sizes.append(min(limit, size + (size if size < 8 else max(8, 1 << (size.bit_length() - 3)))))
    return tuple(sizes)


def doublings(start: int, limit: int) -> tuple[int, ...]:
    """`start`, twice that and so on, ending at `limit`."""
    return (start, *doublings(2 * start, limit)) if start < limit else (limit,)


def rung(sizes: Sequence[int], size: int) -> int:
    """The smallest of the ascending `sizes` that holds `size`."""
    return sizes[bisect_left(sizes, size)]
