import fractions
import json
import subprocess
import sys

import pytest
import torch
from safetensors.torch import save_file
from torch import nn

from legato.errors import ConfigurationError
from legato.nn.weights import Weights, load_module
from legato.synthetic.random_weights import Layout, random_tensors


class Attention(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Linear(4, 8)
        self.out = nn.Linear(4, 4, bias=False)
        self.register_buffer("table", torch.arange(3.0, device="cpu"), persistent=False)


def layout():
    shapes = Layout()
    for name, rows in (("q", 4), ("k", 2), ("v", 2)):
        shapes.linear(f"net.{name}", rows, 4)
    shapes.linear("net.o_proj", 4, 4, bias=False)
    return shapes


def load(weights, device="cpu", dtype=torch.float32):
    with torch.device("meta"):
        module = Attention()
    rules = {"renames": [("^out", "o_proj")], "fused": {"qkv": ("q", "k", "v")}}
    return load_module(module, weights.under("net."), device=device, dtype=dtype, **rules)


def test_tensors_are_renamed_fused_and_cast():
    tensors = random_tensors(layout())
    module = load(Weights("file", tensors), dtype=torch.bfloat16)
    assert torch.equal(module.qkv.weight[4:6], tensors["net.k.weight"].bfloat16())
    assert torch.equal(module.qkv.bias[6:], tensors["net.v.bias"].bfloat16())
    assert torch.equal(module.out.weight, tensors["net.o_proj.weight"].bfloat16())
    assert module.table.dtype == torch.float32
    assert not module.training and not module.out.weight.requires_grad


def test_shapes_alone_show_what_is_unexplained():
    weights = Weights.of_shapes("file", layout() | {"net.stray": (1,), "head.weight": (1, 1)})
    load(weights, device="meta")
    assert weights.unexplained() == ["net.stray", "head.weight"]
    weights.under("head.").ignore("*")
    assert weights.unexplained() == ["net.stray"]


@pytest.mark.parametrize("key", layout())
def test_a_missing_or_misshapen_tensor_fails_by_name(key):
    shapes = layout()
    shape = shapes.pop(key)
    with pytest.raises(ConfigurationError, match=f"file: the tensor '{key}' is missing"):
        load(Weights.of_shapes("file", shapes), device="meta")
    with pytest.raises(ConfigurationError, match=key.removeprefix("net.")):
        load(Weights.of_shapes("file", shapes | {key: (*shape[:-1], 9)}), device="meta")


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("norm", [nn.utils.weight_norm, nn.utils.parametrizations.weight_norm])
@pytest.mark.parametrize("kind", [nn.Conv1d, nn.ConvTranspose1d])
def test_weight_norm_is_folded(norm, kind):
    normed = norm(kind(3, 5, 4))
    tensors = random_tensors({key: tensor.shape for key, tensor in normed.state_dict().items()})
    normed.load_state_dict(tensors)
    weights = Weights("file", tensors)
    plain = load_module(kind(3, 5, 4, device="meta"), weights, device="cpu", dtype=torch.float32)
    signal = torch.randn(1, 3, 9)
    torch.testing.assert_close(plain(signal), normed(signal))
    assert not weights.unexplained()


@pytest.mark.parametrize("archive", [True, False])
def test_pickles_are_flattened(tmp_path, archive):
    content = {"net": {"cfm": {"module.a": torch.ones(2)}}, "epoch": 3}
    torch.save(content, tmp_path / "nested.pth", _use_new_zipfile_serialization=archive)
    weights = Weights.open(tmp_path / "nested.pth")
    assert weights.under("net/cfm/").without_prefix("absent.", "module.").take("a").tolist() == [1, 1]
    assert not weights.unexplained()


def test_shards_are_read_through_their_index(tmp_path):
    for name in ("a", "b", "unlisted"):
        save_file({name: torch.ones(1)}, tmp_path / f"{name}.safetensors")
    index = {"weight_map": {"a": "a.safetensors", "b": "b.safetensors"}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    assert Weights.open(tmp_path).keys() == ["a", "b"]
    (tmp_path / "b.safetensors").unlink()
    with pytest.raises(ConfigurationError, match=r"b\.safetensors"):
        Weights.open(tmp_path)


def test_a_pickle_may_hold_only_tensors(tmp_path):
    torch.save({"a": fractions.Fraction(1, 2)}, tmp_path / "object.pt")
    with pytest.raises(ConfigurationError, match="objects other than tensors"):
        Weights.open(tmp_path / "object.pt")


@pytest.mark.parametrize("name", ["file.pt", "file.safetensors"])
@pytest.mark.parametrize("damage", ["empty", "half", "lfs pointer"])
def test_a_damaged_file_is_named(tmp_path, name, damage):
    path = tmp_path / name
    (torch.save if name.endswith(".pt") else save_file)({"a": torch.ones(999)}, path)
    path.write_bytes(
        {"empty": b"", "half": path.read_bytes()[:2000], "lfs pointer": b"version 1\noid 2\n"}[damage]
    )
    with pytest.raises(ConfigurationError, match=name):
        Weights.open(path)


def test_building_a_blank_module_does_not_import_the_compiler():
    script = """
import sys, torch
from legato.nn.weights import blank_weights
with blank_weights():
    assert torch.nn.Embedding(4, 4).weight.is_meta
assert "torch._dynamo" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
