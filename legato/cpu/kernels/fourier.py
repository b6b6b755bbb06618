"""Fast convolution by a real discrete Fourier transform, as straight-line code.

A tile of `size` rows takes about `1.5 * size` real products, three for each complex one. That is more than
Winograd's form needs, but rounding errors hardly grow, so the products may be of 16-bit integers.

One network of additions serves both ways. Run forwards it takes rows to points, and run backwards, as its
transpose, it takes the points' products to rows.
"""

import cmath
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from legato.cpu.kernels.code import Vector


class _Term(NamedTuple):
    """A multiple of a node. The factor is carried along, so that a sum is a single multiply-add."""

    factor: float
    node: int


_Complex = tuple[list[_Term], list[_Term]]  # each part is one term, or none for zero


class Network:
    """Its first `size` nodes are the rows. Each later one is an earlier one plus a multiple of another."""

    def __init__(self, size: int) -> None:
        """`size` has no prime factors but 2 and 3."""
        self.size = size
        self._sums: dict[tuple[int, float, int], int] = {}
        self._points: list[int] = []
        for real, imaginary in self._transform(range(size))[: size // 2 + 1]:
            parts = [*real, *imaginary, *(self._sum([*real, *imaginary]) if imaginary else ())]
            self._points += [part.node for part in parts]
        nodes = list(np.eye(size))
        for first, factor, second in self._sums:
            nodes.append(nodes[first] + factor * nodes[second])
        self.matrix: NDArray[np.float64] = np.array([nodes[point] for point in self._points])
        """`[points, size]`."""

    def kernel(self, taps: int) -> NDArray[np.float64]:
        """`[points, taps]`: what takes a convolution's taps to the weights of the points."""
        # Weights `w` make the matrix `T' diag(w) T`, which for a tap must be 1 where row and column add up
        # to it. These are the normal equations, which have an exact solution.
        lags = np.add.outer(np.arange(self.size), np.arange(self.size)) % self.size
        wanted = [((self.matrix @ (lags == tap)) * self.matrix).sum(1) for tap in range(taps)]
        return np.linalg.solve((self.matrix @ self.matrix.T) ** 2, np.transpose(wanted)).astype(np.float64)

    def to_points(self, row: Callable[[int], Vector]) -> Iterator[tuple[int, Vector]]:
        """Rows are asked for late and points given early, so that few registers are in use."""
        nodes: dict[int, Vector] = {}
        for (first, factor, second), node in self._sums.items():
            nodes |= {index: row(index) for index in (first, second) if index not in nodes}
            nodes[node] = _plus(nodes[first], factor, nodes[second])
            if node in self._points:
                yield self._points.index(node), nodes[node]

    def from_points(self, point: Callable[[int], Vector]) -> Iterator[tuple[int, Vector]]:
        """Rows of the circular correlation. The caller drops those that wrap around."""
        terms: list[list[tuple[float, Vector]]] = [[] for _ in range(self.size + len(self._sums))]
        for (first, factor, second), node in reversed(self._sums.items()):
            own = [(1.0, point(self._points.index(node)))] if node in self._points else []
            value = _total([*own, *terms[node]])
            terms[first].append((1.0, value))
            terms[second].append((factor, value))
        for row in range(self.size):
            yield -row % self.size, _total(terms[row])

    def _transform(self, rows: range) -> list[_Complex]:
        """Cooley and Tukey's, with decimation in time. The second half mirrors the first."""
        size, radix = len(rows), 3 if len(rows) % 3 == 0 and len(rows) % 2 else 2
        if size == 1:
            return [([_Term(1.0, rows[0])], [])]
        if size % radix:
            raise ValueError(f"no Fourier transform of {self.size} rows is written here")
        parts, bins = [self._transform(rows[start::radix]) for start in range(radix)], []
        for frequency in range(size // 2 + 1):
            real, imaginary = list[_Term](), list[_Term]()
            for start, part in enumerate(parts):
                turn = cmath.exp(-2j * cmath.pi * start * frequency / size)
                x, y = part[frequency % len(part)]
                real += self._sum([*_times(turn.real, x), *_times(-turn.imag, y)])
                imaginary += self._sum([*_times(turn.imag, x), *_times(turn.real, y)])
            bins.append((self._sum(real), self._sum(imaginary)))
        return bins + [(x, _times(-1, y)) for x, y in bins[(size - 1) // 2 : 0 : -1]]

    def _sum(self, terms: list[_Term]) -> list[_Term]:
        """At most one term. The largest factor is the one that is carried, and equal sums are made once."""
        while len(terms) > 1:
            first, second = sorted(terms[-2:], key=lambda term: (-round(abs(term.factor), 9), term.node))
            key = (first.node, round(second.factor / first.factor, 12), second.node)
            terms = [
                *terms[:-2],
                _Term(first.factor, self._sums.setdefault(key, self.size + len(self._sums))),
            ]
        return terms


@cache
def network(size: int) -> Network:
    return Network(size)


def _times(factor: float, terms: Iterable[_Term]) -> list[_Term]:
    return [_Term(factor * term.factor, term.node) for term in terms if abs(factor) > 1e-9]


def _plus(total: Vector, factor: float, term: Vector) -> Vector:
    """Plain additions have units of their own on some processors."""
    return total + term if factor == 1 else total - term if factor == -1 else term.times_plus(factor, total)


def _total(terms: list[tuple[float, Vector]]) -> Vector:
    (factor, total), *rest = sorted(terms, key=lambda term: term[0] != 1)
    total = total if factor == 1 else total * factor
    for factor, term in rest:
        total = _plus(total, factor, term)
    return total
