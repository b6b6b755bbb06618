"""The Triton source of the operations in `legato.nn.kernels.rope`."""

import triton
import triton.language as tl


@triton.jit
def _move_heads(
    source, target, cos, sin, token, present,
    HEADS: tl.constexpr, HALF: tl.constexpr, HEAD_BLOCK: tl.constexpr, HALF_BLOCK: tl.constexpr,
):  # fmt: skip
    """Copies each token's heads, and rotates them on the way if `cos` is given."""
    head, pair = tl.arange(0, HEAD_BLOCK)[None, :, None], tl.arange(0, HALF_BLOCK)[None, None, :]
    at, inside = head * (2 * HALF) + pair, present & (head < HEADS) & (pair < HALF)
    first, second = tl.load(source + at, inside, 0.0), tl.load(source + at + HALF, inside, 0.0)
    if cos is not None:
        c = tl.load(cos + (2 * token + 1) * HALF + pair, present & (pair < HALF), 0.0)
        s = tl.load(sin + (2 * token + 1) * HALF + pair, present & (pair < HALF), 0.0)
        x, y = first.to(tl.float32), second.to(tl.float32)
        first, second = (x * c - y * s).to(first.dtype), (y * c + x * s).to(second.dtype)
    tl.store(target + at, first, inside)
    tl.store(target + at + HALF, second, inside)


@triton.jit(do_not_specialize=["tokens"], do_not_specialize_on_alignment=["cells"])
def rotate_and_store(
    qkv, cos, sin, q, keys, values, cells, tokens,
    HEADS: tl.constexpr, KV_HEADS: tl.constexpr, HALF: tl.constexpr,
    TOKENS: tl.constexpr, HEAD_BLOCK: tl.constexpr, KV_HEAD_BLOCK: tl.constexpr, HALF_BLOCK: tl.constexpr,
):  # fmt: skip
    token = tl.program_id(0).to(tl.int64) * TOKENS + tl.arange(0, TOKENS)[:, None, None]
    present = token < tokens
    source = qkv + token * ((HEADS + 2 * KV_HEADS) * 2 * HALF)
    if q is not None:
        target = q + token * (HEADS * 2 * HALF)
        _move_heads(source, target, cos, sin, token, present, HEADS, HALF, HEAD_BLOCK, HALF_BLOCK)

    cell = token if cells is None else tl.load(cells + token, present, 0)
    at = cell * (KV_HEADS * 2 * HALF)
    source += HEADS * 2 * HALF
    _move_heads(source, keys + at, cos, sin, token, present, KV_HEADS, HALF, KV_HEAD_BLOCK, HALF_BLOCK)
    source += KV_HEADS * 2 * HALF
    _move_heads(source, values + at, None, None, token, present, KV_HEADS, HALF, KV_HEAD_BLOCK, HALF_BLOCK)
