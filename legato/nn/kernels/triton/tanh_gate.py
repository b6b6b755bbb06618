"""The Triton source of the operations in `legato.nn.kernels.tanh_gate`."""

# mypy: allow-untyped-defs, allow-incomplete-defs
import triton
import triton.language as tl

from legato.nn.kernels.triton.snake import wide


@triton.jit(do_not_specialize=["steps"])
def tanh_gate(x, bias, gated, steps, BIAS_STRIDE: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    row = tl.program_id(1).to(tl.int64)
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    step, column = row * steps + at // WIDTH, at % WIDTH
    inside = at < steps * WIDTH
    source, offset = x + step * 2 * WIDTH + column, bias + row * BIAS_STRIDE + column
    value = wide(source, inside) + wide(offset, inside)
    gate = wide(source + WIDTH, inside) + wide(offset + WIDTH, inside)
    product = (1 - 2 / (1 + tl.exp(2 * value))) / (1 + tl.exp(-gate))
    tl.store(gated + step * WIDTH + column, product.to(gated.dtype.element_ty), inside)
