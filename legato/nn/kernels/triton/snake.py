"""The Triton source of the operations in `legato.nn.kernels.snake`."""

# mypy: allow-untyped-defs, allow-incomplete-defs
import triton
import triton.language as tl


@triton.jit
def snake(x, frequency, gain):
    # The library's sine needs a stack frame for huge arguments, and the hardware's is too coarse. The square
    # has a period of pi, and over that one a polynomial is as exact as float32.
    turns = x * frequency * 0.3183098861837907
    turns -= tl.floor(turns + 0.5)
    square = turns * turns
    sine = square * 0.07721816869532502 - 0.5980440851811669
    sine = sine * square + 2.550031175680653
    sine = sine * square - 5.167706865106122
    sine = (sine * square + 3.141592579788991) * turns
    return x + gain * sine * sine


@triton.jit
def wide(pointers, mask):
    return tl.load(pointers, mask, 0.0).to(tl.float32)


@triton.jit(do_not_specialize=["length", "reach", "items_per_step"])
def snake_after_tail(
    x,
    update,
    bias,
    frequency,
    gain,
    before,
    after,
    steps,
    total,
    extended,
    length,
    reach,
    items_per_step,
    tail_stride,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
):
    row = tl.program_id(1).to(tl.int64)
    item = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    step, channels = item // items_per_step, items_per_step * WIDTH
    channel = item % items_per_step * WIDTH + tl.arange(0, WIDTH)[None, :]
    inside, is_old = step < reach + length, step < reach
    is_new = inside & (step >= reach)

    at = (row * length + step - reach) * channels + channel
    values = wide(x + at, is_new)
    if update is not None:
        values += wide(update + at, is_new)
    if bias is not None:
        values += wide(bias + channel, is_new)
    if update is not None:
        tl.store(total + at, values.to(total.dtype.element_ty), is_new)
    values = snake(values, wide(frequency + channel, is_new), wide(gain + channel, is_new))
    old = wide(before + row * tail_stride + step * channels + channel, is_old)
    values = tl.where(is_old, old, values).to(extended.dtype.element_ty)
    tl.store(extended + (row * (reach + length) + step) * channels + channel, values, inside)

    kept = step - (length if steps is None else tl.load(steps + row))
    tl.store(after + row * tail_stride + kept * channels + channel, values, (kept >= 0) & (kept < reach))


@triton.jit(do_not_specialize=["length", "dilation", "items_per_step"])
def depthwise_snake(
    x,
    taps,
    bias,
    frequency,
    gain,
    activated,
    length,
    dilation,
    items_per_step,
    KERNEL: tl.constexpr,
    WIDTH: tl.constexpr,
    BLOCK: tl.constexpr,
):
    row = tl.program_id(1).to(tl.int64)
    item = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)[:, None]
    step, channels = item // items_per_step, items_per_step * WIDTH
    channel = item % items_per_step * WIDTH + tl.arange(0, WIDTH)[None, :]
    inside = step < length

    first = x + (row * (length + (KERNEL - 1) * dilation) + step) * channels + channel
    values = wide(bias + channel, inside)
    for tap in tl.static_range(KERNEL):
        values += wide(first + tap * dilation * channels, inside) * wide(
            taps + tap * channels + channel, inside
        )
    values = snake(values, wide(frequency + channel, inside), wide(gain + channel, inside))
    tl.store(
        activated + (row * length + step) * channels + channel, values.to(activated.dtype.element_ty), inside
    )
