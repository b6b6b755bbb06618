"""The Triton source of the operations in `legato.nn.kernels.swiglu`."""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["rows"])
def silu_gate(gate_up, gated, rows, WIDTH: tl.constexpr, BLOCK: tl.constexpr):
    at = tl.program_id(0).to(tl.int64) * BLOCK + tl.arange(0, BLOCK)
    inside = at < rows.to(tl.int64) * WIDTH
    source = gate_up + at + at // WIDTH * WIDTH
    gate = tl.load(source, inside, 0.0).to(tl.float32)
    up = tl.load(source + WIDTH, inside, 0.0).to(tl.float32)
    tl.store(gated + at, (gate * up / (1 + tl.exp(-gate))).to(gated.dtype.element_ty), inside)
