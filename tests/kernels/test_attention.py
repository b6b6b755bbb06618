import pytest
import torch

from legato.nn.kernels.op import Draw
from legato.nn.kernels.paged_attention import PagedAttention, PageTable
from legato.nn.kernels.rope import KvCells, RotateAndStore
from legato.nn.kernels.short_attention import ShortAttention
from tests.support.kernels import CPU, check_values

pytestmark = pytest.mark.kernels


def attention_of_one(query, keys, values):
    """[heads, size] over [length, kv_heads, size]."""
    keys, values = (x.repeat_interleave(len(query) // x.shape[1], 1) for x in (keys, values))
    weights = (torch.einsum("hs,lhs->hl", query, keys) / query.shape[1] ** 0.5).softmax(-1)
    return torch.einsum("hl,lhs->hs", weights, values).flatten()


def rotated(x, angles, adjacent_pairs=False):
    if adjacent_pairs:
        turned = torch.complex(x[..., ::2], x[..., 1::2]) * torch.exp(1j * angles)
        return torch.view_as_real(turned).flatten(-2)
    turned = torch.complex(*x.chunk(2, -1)) * torch.exp(1j * angles)
    return torch.cat((turned.real, turned.imag), -1)


def paged(draw, op, n, lengths):
    rows, width = len(lengths), max(lengths) // op.page_size + 2
    pool = draw(rows * width, 3, op.page_size, 2, op.kv_heads, op.head_size)[:, 1]
    table = PageTable(draw.permutation(rows * width).view(rows, width), torch.tensor(lengths))
    return 2 * draw(rows, n, op.heads + 1, op.head_size)[:, :, 1:], pool[:, :, 0], pool[:, :, 1], table


@pytest.mark.parametrize(
    ("op", "n", "lengths"),
    [
        (PagedAttention(14, 2, 64, 32, causal=True), 1, [1, 31, 32, 33, 127, 128, 129, 300]),
        (PagedAttention(3, 3, 24, 32, causal=True), 1, [65, 1]),
        (PagedAttention(14, 2, 64, 32, causal=True), 16, [1, 5, 16, 33, 140]),
        (PagedAttention(4, 2, 8, 32, causal=True), 70, [200]),
        (PagedAttention(2, 2, 64, 50, causal=False), 50, [2, 50, 51, 186]),
    ],
    ids=["decode", "odd-sizes", "packed-prefill", "long-prefill", "flow"],
)
def test_paged_attention(op, n, lengths):
    def reference(q, keys, values, table):
        mixed = q.new_empty(len(q), n, op.heads * op.head_size)
        for row, (pages, length) in enumerate(zip(table.pages, lengths, strict=True)):
            k, v = keys[pages].flatten(0, 1), values[pages].flatten(0, 1)
            for i in range(n):
                seen = max(1, length - (n - 1 - i)) if op.causal else length
                mixed[row, i] = attention_of_one(q[row, i], k[:seen], v[:seen])
        return mixed

    check_values(op, lambda draw: paged(draw, op, n, lengths), reference, keys=sum(lengths) / len(lengths))


def test_paged_attention_reads_nothing_beyond_a_rows_length():
    op, lengths = PagedAttention(4, 2, 16, 32, causal=True), [1, 33, 64]
    q, keys, values, table = paged(Draw(CPU, torch.float32), op, 4, lengths)
    clean = op.triton_form(q, keys, values, table)
    for pages, length in zip(table.pages, lengths, strict=True):
        beyond = torch.arange(length, len(pages) * 32)
        keys[pages[beyond // 32], beyond % 32] = values[pages[beyond // 32], beyond % 32] = torch.nan
    assert torch.equal(op.triton_form(q, keys, values, table), clean)


@pytest.mark.parametrize("cached", [False, True])
@pytest.mark.parametrize("rotary", [False, True])
@pytest.mark.parametrize(("heads", "kv_heads", "size"), [(14, 2, 64), (3, 3, 24)])
def test_rotate_and_store(cached, rotary, heads, kv_heads, size):
    angles = 40 * Draw(CPU, torch.float64)(3, 5, 1, size // 2)

    def arguments(draw):
        signed = torch.cat((-angles, angles), -1)
        rotation = (signed.cos().float(), signed.sin().float()) if rotary else None
        cache = KvCells(*draw(2, 40, kv_heads, size), draw.permutation(40)[:15]) if cached else None
        return draw(3, 5, (heads + 2 * kv_heads) * size), rotation, cache

    def reference(qkv, rotation, cache):
        q, k, v = qkv.view(3, 5, -1, size).split((heads, kv_heads, kv_heads), 2)
        if rotary:
            q, k = rotated(q, angles), rotated(k, angles)
        if not cached:
            return q, k, v
        cache.keys[cache.cells], cache.values[cache.cells] = k.flatten(0, 1), v.flatten(0, 1)
        return (q,)

    check_values(RotateAndStore(heads, kv_heads, size, rotary=rotary), arguments, reference)


@pytest.mark.parametrize(
    ("op", "first", "n"),
    [
        (ShortAttention(16, 2, 128, 11, adjacent_pairs=False), 0, 11),
        (ShortAttention(4, 2, 24, 11, adjacent_pairs=False), 7, 4),
        (ShortAttention(2, 2, 64, 37, adjacent_pairs=True), 0, 37),
        (ShortAttention(3, 3, 12, 5, adjacent_pairs=True), 0, 1),
    ],
    ids=repr,
)
def test_short_attention(op, first, n):
    angles = 4 * Draw(CPU, torch.float64)(op.length, op.head_size // 2)

    def arguments(draw):
        qkv = draw(3, op.length, op.heads + 2 * op.kv_heads, op.head_size)
        if n == op.length:
            return qkv, op.turns(angles).float()
        return qkv[:, :, op.heads :], op.turns(angles).float(), qkv[:, first : first + n, : op.heads], first

    def reference(qkv, turns, q=None, first=0):
        q = qkv[:, :, : op.heads] if q is None else q
        k, v = qkv[:, :, -2 * op.kv_heads :].chunk(2, 2)
        q = rotated(q, angles[first : first + n, None], op.adjacent_pairs)
        k = rotated(k, angles[:, None], op.adjacent_pairs)
        return torch.stack([torch.stack([attention_of_one(x, k[b], v[b]) for x in q[b]]) for b in range(3)])

    check_values(op, arguments, reference)
