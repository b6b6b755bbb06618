"""The Triton source of the operations in `legato.nn.kernels.noise`."""

import triton
import triton.language as tl


@triton.jit
def _mix(value):
    value = ((value >> 30) ^ value) * tl.full([1], 0xBF58476D1CE4E5B9, tl.uint64)
    return ((value >> 27) ^ value) * tl.full([1], 0x94D049BB133111EB, tl.uint64)


@triton.jit
def uniform(keys, draws, WIDTH: tl.constexpr, SALT: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(0).to(tl.int64)
    column = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    golden = tl.full([1], 0x9E3779B97F4A7C15, tl.uint64)
    seed, position = tl.load(keys + 2 * row).to(tl.uint64), tl.load(keys + 2 * row + 1).to(tl.uint64)
    key = _mix(_mix(seed + golden * (SALT + 1)) + position * golden)
    counts = _mix(key + (column + 1).to(tl.uint64) * golden) >> 41
    tl.store(draws + row * WIDTH + column, (counts.to(tl.float32) + 0.5) / (1 << 23), column < WIDTH)
