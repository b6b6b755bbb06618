"""The Triton source of the operations in `legato.nn.kernels.short_attention`."""

import triton
import triton.language as tl


@triton.jit
def _rotated(
    source, turns, position, present,
    LENGTH: tl.constexpr, SIZE: tl.constexpr, ADJACENT: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    """Each pair's first channels, and its second. A dot product does not mind that they are kept apart."""
    if ADJACENT:
        channel = tl.arange(0, CHANNELS)[None, :]
        inside, at = present & (channel < SIZE), position * SIZE + channel
        ROWS: tl.constexpr = source.shape[0]
        x, y = tl.split(tl.reshape(tl.load(source + channel, inside, 0.0), [ROWS, CHANNELS // 2, 2]))
        _, cos = tl.split(tl.reshape(tl.load(turns + at, inside, 0.0), [ROWS, CHANNELS // 2, 2]))
        _, sin = tl.split(
            tl.reshape(tl.load(turns + LENGTH * SIZE + at, inside, 0.0), [ROWS, CHANNELS // 2, 2])
        )
    else:
        pair = tl.arange(0, CHANNELS // 2)[None, :]
        inside, at = present & (pair < SIZE // 2), position * SIZE + SIZE // 2 + pair
        x, y = tl.load(source + pair, inside, 0.0), tl.load(source + SIZE // 2 + pair, inside, 0.0)
        cos, sin = tl.load(turns + at, inside, 0.0), tl.load(turns + LENGTH * SIZE + at, inside, 0.0)
    first, second = x.to(tl.float32), y.to(tl.float32)
    return (first * cos - second * sin).to(x.dtype), (second * cos + first * sin).to(y.dtype)


@triton.jit
def short_attention(
    q, k, v, turns, mixed, q_batch, q_position, kv_batch, kv_position, scale,
    N: tl.constexpr, FIRST: tl.constexpr, LENGTH: tl.constexpr,
    KV_HEADS: tl.constexpr, GROUP: tl.constexpr, SIZE: tl.constexpr, ADJACENT: tl.constexpr,
    QUERIES: tl.constexpr, KEYS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    """One program holds the keys of one KV head of one sequence, and some of the queries that share it."""
    TILES: tl.constexpr = (N * GROUP + QUERIES - 1) // QUERIES
    program = tl.program_id(0)
    batch, shared_head = (program // (TILES * KV_HEADS)).to(tl.int64), program // TILES % KV_HEADS
    query = program % TILES * QUERIES + tl.arange(0, QUERIES)[:, None]
    position, head = query // GROUP, shared_head * GROUP + query % GROUP
    key, channel = tl.arange(0, KEYS), tl.arange(0, CHANNELS)[None, :]

    q_at = batch * q_batch + position * q_position + head * SIZE
    kv_at = batch * kv_batch + key[:, None] * kv_position + shared_head * SIZE
    q1, q2 = _rotated(q + q_at, turns, FIRST + position, position < N, LENGTH, SIZE, ADJACENT, CHANNELS)
    k1, k2 = _rotated(k + kv_at, turns, key[:, None], key[:, None] < LENGTH, LENGTH, SIZE, ADJACENT, CHANNELS)
    values = tl.load(v + kv_at + channel, (key[:, None] < LENGTH) & (channel < SIZE), 0.0)

    scores = tl.dot(q1, tl.trans(k1), input_precision="ieee")
    scores = tl.dot(q2, tl.trans(k2), scores, input_precision="ieee") * scale
    scores = tl.where(key[None, :] < LENGTH, scores, -float("inf"))
    weights = tl.exp2(scores - tl.max(scores, 1)[:, None])
    result = tl.dot(weights.to(values.dtype), values, input_precision="ieee") / tl.sum(weights, 1)[:, None]
    at = ((batch * N + position) * (KV_HEADS * GROUP) + head) * SIZE + channel
    tl.store(mixed + at, result.to(mixed.dtype.element_ty), (position < N) & (channel < SIZE))
