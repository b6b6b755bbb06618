"""The Triton source of the operations in `legato.nn.kernels.filtered_snake`."""

# mypy: allow-untyped-defs, allow-incomplete-defs
import triton
import triton.language as tl

from legato.nn.kernels.triton.snake import snake, wide


@triton.jit
def _input(x, update, offset, origin, step, length, channels, inside):
    """The signal repeats its first and last steps outwards."""
    at = origin + tl.minimum(tl.maximum(step, 0), length - 1) * channels
    values = wide(x + at, inside) + offset
    if update is not None:
        values += wide(update + at, inside)
    return values


@triton.jit(do_not_specialize=["length", "items_per_step"])
def filtered_snake(
    x,
    update,
    bias,
    frequency,
    gain,
    steps,
    total,
    activated,
    length,
    items_per_step,
    H0: tl.constexpr,
    H1: tl.constexpr,
    H2: tl.constexpr,
    H3: tl.constexpr,
    H4: tl.constexpr,
    H5: tl.constexpr,
    RUN: tl.constexpr,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
):
    """The doubled signal never leaves the registers. The filter is H0 ... H5, H5 ... H0.

    The inputs `w0 ... w5` at steps j - 2 ... j + 3 give the doubled samples 2j + 1 and 2j + 2. Those add to
    the outputs at the same six steps, of which the first is then complete, and `sum1 ... sum5` are not yet.
    """
    row = tl.program_id(1).to(tl.int64)
    item = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    start, channels = item // items_per_step * RUN, items_per_step * WIDTH
    channel = item % items_per_step * WIDTH + tl.arange(0, WIDTH)[None, :]
    origin, inside = row * length * channels + channel, start < length
    last = (length if steps is None else tl.load(steps + row).to(tl.int32)) - 1
    rate, height = wide(frequency + channel, inside), wide(gain + channel, inside)
    zero = tl.zeros((BLOCK, WIDTH), tl.float32)
    offset = zero if bias is None else wide(bias + channel, inside)

    w1 = _input(x, update, offset, origin, start - 5, length, channels, inside)
    w2 = _input(x, update, offset, origin, start - 4, length, channels, inside)
    w3 = _input(x, update, offset, origin, start - 3, length, channels, inside)
    w4 = _input(x, update, offset, origin, start - 2, length, channels, inside)
    w5 = _input(x, update, offset, origin, start - 1, length, channels, inside)
    sum1, sum2, sum3, sum4, sum5, even = zero, zero, zero, zero, zero, zero
    for index in tl.static_range(RUN + 5):
        j = start + index - 3
        w0, w1, w2, w3, w4 = w1, w2, w3, w4, w5
        w5 = _input(x, update, offset, origin, j + 3, length, channels, inside)
        if update is not None and index < RUN:
            tl.store(total + origin + (j + 3) * channels, w5.to(total.dtype.element_ty), j + 3 < length)
        w5 = tl.where(j + 3 <= last, w5, w4)

        # The doubled signal repeats its last sample outwards too.
        odd = snake(2 * (H1 * w0 + H3 * w1 + H5 * w2 + H4 * w3 + H2 * w4 + H0 * w5), rate, height)
        odd = tl.where(j <= last, odd, even)
        even = snake(2 * (H0 * w0 + H2 * w1 + H4 * w2 + H5 * w3 + H3 * w4 + H1 * w5), rate, height)
        even = tl.where(j < last, even, odd)

        done = sum1 + H1 * odd + H0 * even
        sum1 = sum2 + H3 * odd + H2 * even
        sum2 = sum3 + H5 * odd + H4 * even
        sum3 = sum4 + H4 * odd + H5 * even
        sum4 = sum5 + H2 * odd + H3 * even
        sum5 = H0 * odd + H1 * even
        if index == 2:
            # In a row's first run, `even` is now the first doubled sample, which stands for all before it.
            sum3 = tl.where(start == 0, (H0 + H1 + H2 + H3 + H4 + H5) * even, sum3)
            sum4 = tl.where(start == 0, (H0 + H1 + H2 + H3) * even, sum4)
            sum5 = tl.where(start == 0, (H0 + H1) * even, sum5)
        if index >= 5:
            done = tl.where(j - 2 <= last, done, 0.0).to(activated.dtype.element_ty)
            tl.store(activated + origin + (j - 2) * channels, done, j - 2 < length)
