import pytest
import torch

from legato.nn.kernels.block_store import StoreBlock
from tests.support.kernels import check_values

pytestmark = pytest.mark.kernels


@pytest.mark.parametrize(("frames", "heads", "size"), [(50, 3, 32), (5, 1, 6)])
def test_values(frames, heads, size):
    def arguments(draw):
        angles = 4 * draw(3, frames, size // 2, dtype=torch.float32)
        signed = torch.stack([-angles, angles], -1).flatten(-2)
        store = draw(6, 3, frames, 2, 2 * heads, size)[:, 1]
        return (
            draw(3, frames, 2, 3 * heads * size),
            signed.cos(),
            signed.sin(),
            store,
            torch.tensor([5, 0, 3]),
        )

    def reference(qkv, cos, sin, store, pages):
        q, k, v = qkv.clone().unflatten(-1, (3, heads, size)).unbind(3)
        for part in (q, k):
            pairs = torch.view_as_complex(part[..., 0, :].unflatten(-1, (-1, 2)))
            pairs *= torch.complex(cos[..., 1::2], sin[..., 1::2])[:, :, None]
        store[pages, :, 0], store[pages, :, 1] = k.flatten(2, 3), v.flatten(2, 3)
        return q.flatten(2, 3)

    check_values(StoreBlock(frames, 2, heads, size), arguments, reference)
