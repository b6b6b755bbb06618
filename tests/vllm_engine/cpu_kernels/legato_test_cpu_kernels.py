"""Plain PyTorch for the compiled CPU kernels that vLLM's CUDA wheel calls but does not ship.

The scheduler, block tables, model runner, layers, weight loading and workers stay vLLM's own.
"""

from itertools import pairwise

import torch
from torch.nn.functional import linear, scaled_dot_product_attention, silu


def map_slots(starts, positions, block_table, slots, block_size):
    for row, (start, end) in enumerate(pairwise(starts.tolist())):
        own = positions[start:end]
        slots[start:end] = block_table[row, own // block_size] * block_size + own % block_size


def store(keys, values, key_cache, value_cache, slots, *_):
    block_size = key_cache.shape[2]  # caches are [blocks, kv_heads, block_size, head_size]
    for cache, new in ((key_cache, keys), (value_cache, values)):
        cache[slots // block_size, :, slots % block_size] = new[: len(slots)]


def attend(queries, key_cache, value_cache, output, starts, lengths, scale, causal, alibi, window, table, *_):
    assert causal and alibi is None and window == -1
    block_size = key_cache.shape[2]
    for (start, end), length, blocks in zip(pairwise(starts.tolist()), lengths.tolist(), table, strict=False):
        own = blocks[: (length - 1) // block_size + 1].long()
        keys, values = (
            cache[own].transpose(0, 1).flatten(1, 2)[:, :length] for cache in (key_cache, value_cache)
        )
        visible = torch.arange(length) <= torch.arange(length - (end - start), length)[:, None]
        heads_first = queries[start:end].transpose(0, 1)
        mixed = scaled_dot_product_attention(heads_first, keys, values, visible, scale=scale, enable_gqa=True)
        output[start:end] = mixed.transpose(0, 1)


def run_experts(output, x, gate_up, down, gate_up_bias, down_bias, shares, chosen, weighted_already, act, _):
    assert act == "silu" and gate_up_bias is None and down_bias is None and not weighted_already
    total = torch.zeros_like(x)
    for expert in chosen.unique().tolist():
        rows, choice = torch.where(chosen == expert)
        gate, up = linear(x[rows], gate_up[expert]).chunk(2, -1)
        total[rows] += linear(silu(gate) * up, down[expert]) * shares[rows, choice, None]
    output.copy_(total)


def register():
    if hasattr(torch.ops._C, "cpu_attention_with_kv_cache") or torch.cuda.is_available():
        return
    kernels = {
        "compute_slot_mapping_kernel_impl": map_slots,
        "cpu_attn_reshape_and_cache": store,
        "cpu_attention_with_kv_cache": attend,
        "cpu_fused_moe": run_experts,
        "prepack_moe_weight": lambda weight, packed, _: packed.copy_(weight),
        "init_cpu_memory_env": lambda *_: None,
        "get_scheduler_metadata": lambda *_: None,
        # Looked up but never called, while `custom_ops` is `none`.
        "silu_and_mul": None,
        "gelu_new": None,
    }
    for name, kernel in kernels.items():
        setattr(torch.ops._C, name, kernel)
