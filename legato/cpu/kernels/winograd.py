"""Winograd's minimal filtering: `tile` outputs of a `taps`-wide convolution from `tile + taps - 1` products.

The identity is exact, but its rounding error grows with the number of products: in float32 it is about
-130 dB at 6, -110 dB at 12 and -93 dB at 16.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

# The polynomials are evaluated at 0, at infinity, and at plus and minus each of these and its reciprocal.
# A grid search chose them, for the least rounding error at each number of products.
_POINTS = {
    4: (1.0,),
    6: (1.5,),
    8: (1.0, 2.0),
    10: (1.2, 2.4),
    12: (1.0, 1.4, 2.8),
    14: (1.2, 1.7, 3.1),
    16: (1.0, 1.3, 1.8, 3.6),
}
MAX_PRODUCTS = max(_POINTS)


@dataclass(frozen=True, eq=False)
class Transforms:
    """`outputs @ ((kernel @ w) * (inputs @ x))` is the correlation of `x` with `w`."""

    inputs: NDArray[np.float64]  # [products, products]
    kernel: NDArray[np.float64]  # [products, taps]
    outputs: NDArray[np.float64]  # [tile, products]


@cache
def transforms(tile: int, taps: int) -> Transforms:
    """The points come in the order 0, a, -a, b, -b... and infinity."""
    products = tile + taps - 1
    sizes = sorted({size for point in _POINTS[products] for size in (point, 1 / point)})
    points = np.array([0.0, *(sign * size for size in sizes for sign in (1, -1))])

    def evaluation(terms: int) -> NDArray[np.float64]:
        at_infinity = np.eye(terms)[-1]
        return np.vstack([np.vander(points, terms, increasing=True), at_infinity])

    interpolation = np.linalg.inv(evaluation(products)).astype(np.float64).T
    # Moved to the kernel, each row's leading factor costs no multiplication at run time.
    scales = np.append(interpolation[:-1, -2], 1)[:, None]
    return Transforms(interpolation / scales, evaluation(taps) * scales, evaluation(tile).T)
