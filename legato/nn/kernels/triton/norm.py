"""The Triton source of the operations in `legato.nn.kernels.norm`."""

import triton
import triton.language as tl


@triton.jit
def _vector(source, batch, column, inside, STRIDE: tl.constexpr, WIDTH: tl.constexpr):
    if STRIDE == 0:
        values = tl.load(source + column, column < WIDTH, 0.0)
    else:
        values = tl.load(source + batch * STRIDE + column, inside, 0.0)
    return values.to(tl.float32)


@triton.jit(do_not_specialize=["rows", "rows_per_batch"])
def add_norm(
    x,
    update,
    gain,
    shift,
    gate,
    total,
    normed,
    rows,
    rows_per_batch,
    eps,
    GAIN_STRIDE: tl.constexpr,
    SHIFT_STRIDE: tl.constexpr,
    GATE_STRIDE: tl.constexpr,
    WIDTH: tl.constexpr,
    CENTRED: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, COLUMNS)[None, :]
    batch, in_row = row // rows_per_batch, column < WIDTH
    at, inside = row * WIDTH + column, (row < rows) & in_row

    values = tl.load(x + at, inside, 0.0).to(tl.float32)
    if update is not None:
        added = tl.load(update + at, inside, 0.0).to(tl.float32)
        if gate is not None:
            added *= _vector(gate, batch, column, inside, GATE_STRIDE, WIDTH)
        rounded = (values + added).to(total.dtype.element_ty)  # the norm sees what the next layer will
        tl.store(total + at, rounded, inside)
        values = rounded.to(tl.float32)
    if CENTRED:
        values = tl.where(in_row, values - tl.sum(values, 1)[:, None] / WIDTH, 0.0)
    values *= tl.rsqrt(tl.sum(values * values, 1)[:, None] / WIDTH + eps)
    values *= _vector(gain, batch, column, inside, GAIN_STRIDE, WIDTH)
    if shift is not None:
        values += _vector(shift, batch, column, inside, SHIFT_STRIDE, WIDTH)
    tl.store(normed + at, values.to(normed.dtype.element_ty), inside)
