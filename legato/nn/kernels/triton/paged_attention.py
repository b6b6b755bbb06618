"""The Triton source of the operations in `legato.nn.kernels.paged_attention`."""

import triton
import triton.language as tl


@triton.jit(do_not_specialize=["n", "table_width"], do_not_specialize_on_alignment=["pages", "lengths"])
def paged_attention(
    q, keys, values, pages, lengths, mixed,
    n, table_width, q_row, q_position, q_head, kv_page, kv_position, kv_head, scale,
    HEADS: tl.constexpr, GROUP: tl.constexpr, SIZE: tl.constexpr, PAGE: tl.constexpr, CAUSAL: tl.constexpr,
    QUERIES: tl.constexpr, KEYS: tl.constexpr, CHANNELS: tl.constexpr,
):  # fmt: skip
    """One program takes queries that share a KV head through their row's keys, with a running softmax."""
    shared_head, row = tl.program_id(0), tl.program_id(2).to(tl.int64)
    query = tl.program_id(1) * QUERIES + tl.arange(0, QUERIES)[:, None]
    position, head = query // GROUP, shared_head * GROUP + query % GROUP
    channel = tl.arange(0, CHANNELS)[None, :]
    asked = (position < n) & (channel < SIZE)
    queries = tl.load(q + row * q_row + position * q_position + head * q_head + channel, asked, 0.0)

    length = tl.load(lengths + row).to(tl.int32)
    visible = tl.maximum(length - (n - 1 - position), 1) if CAUSAL else length
    peak = tl.full([QUERIES], -float("inf"), tl.float32)
    mass = tl.zeros([QUERIES], tl.float32)
    total = tl.zeros([QUERIES, CHANNELS], tl.float32)
    for start in range(0, length, KEYS):
        key = start + tl.arange(0, KEYS)
        page = tl.load(pages + row * table_width + key // PAGE, key < length, 0).to(tl.int64)
        at = (page * kv_page + (key % PAGE * kv_position + shared_head * kv_head))[:, None] + channel
        cached = (key < length)[:, None] & (channel < SIZE)
        k = tl.load(keys + at, cached, 0.0)
        v = tl.load(values + at, cached, 0.0)

        scores = tl.dot(queries, tl.trans(k), input_precision="ieee") * scale
        scores = tl.where(key[None, :] < visible, scores, -float("inf"))
        higher = tl.maximum(peak, tl.max(scores, 1))
        weights, fading = tl.exp2(scores - higher[:, None]), tl.exp2(peak - higher)
        mass = mass * fading + tl.sum(weights, 1)
        total = tl.dot(weights.to(v.dtype), v, total * fading[:, None], input_precision="ieee")
        peak = higher
    result = (total / mass[:, None]).to(mixed.dtype.element_ty)
    tl.store(mixed + ((row * n + position) * HEADS + head) * SIZE + channel, result, asked)
