import copy

import pytest
import torch
from torch import nn

from legato.nn.device import weight_bytes
from legato.nn.packing import PackedLinear, pack_linears


def test_packed_layers_compute_the_same(monkeypatch):
    monkeypatch.setattr("legato.nn.packing._MIN_WEIGHTS", 1000)
    torch.manual_seed(0)
    plain = nn.Sequential(
        nn.Linear(300, 260), nn.Sequential(nn.Linear(260, 333, bias=False)), nn.Linear(333, 2)
    )
    packed = pack_linears(copy.deepcopy(plain.requires_grad_(False)))
    if not isinstance(packed[0], PackedLinear):
        pytest.skip("layers are packed only on x86")
    assert [type(layer) for layer in (packed[1][0], packed[2])] == [PackedLinear, nn.Linear]
    assert weight_bytes(packed) == weight_bytes(plain)
    wide = torch.randn(3, 7, 600)
    with torch.inference_mode():
        for x in (wide[0, :1, :300], wide[:, :, 300:], wide[:, 2, ::2]):
            torch.testing.assert_close(packed(x), plain(x))
