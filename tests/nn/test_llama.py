from dataclasses import replace

import pytest
import torch
import transformers

from legato.engine.native.kv_pool import KvPool, pages_for
from legato.nn.backbone import PAGE_SIZE, PagedKv
from legato.nn.kernels.paged_attention import PageTable, attend
from legato.nn.linear import Linear
from legato.nn.llama import FUSED, LlamaConfig, LlamaStack
from legato.nn.weights import Weights, load_module
from legato.synthetic.random_weights import random_tensors

SIZES = {
    "vocab_size": 4,
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "head_dim": 16,
}
FACTORS = tuple(1.0 + 3 * i for i in range(8))
LENGTH = 70


class FullAttention:
    positions = torch.arange(LENGTH)[None]

    def __call__(self, layer, q, k, v):
        return attend(q, k, v)


def qwen2():
    config = transformers.Qwen2Config(**SIZES, rope_parameters={"rope_type": "default", "rope_theta": 1e6})
    return transformers.Qwen2Model(config), LlamaConfig.from_transformers(config.to_dict())


def llama_with_longrope():
    rope = {"rope_type": "longrope", "rope_theta": 1e4, "short_factor": FACTORS, "long_factor": FACTORS}
    config = transformers.LlamaConfig(
        **SIZES, rope_parameters={**rope, "factor": 1.0, "original_max_position_embeddings": 2048}
    )
    ours = LlamaConfig.from_transformers(config.to_dict(), qkv_bias=False)
    return transformers.LlamaModel(config), replace(ours, rope_factors=FACTORS)


@pytest.fixture(params=[qwen2, llama_with_longrope])
def pair(request):
    reference, config = request.param()
    tensors = random_tensors({key: value.shape for key, value in reference.state_dict().items()})
    reference.load_state_dict(tensors)
    with torch.device("meta"):
        blank = LlamaStack(config)
    ours = load_module(blank, Weights("test", tensors), device="cpu", dtype=torch.float32, fused=FUSED)
    inputs = torch.randn(1, LENGTH, config.width, generator=torch.Generator().manual_seed(0))
    return reference.eval().requires_grad_(False), ours, inputs


def paged(stack, inputs, cuts):
    pool = KvPool(stack.kv, inputs.dtype, inputs.device, 1 << 20)
    pages = torch.from_numpy(pool.reserve(pages_for(LENGTH))).flip(0)
    outputs = []
    for positions in torch.arange(LENGTH).tensor_split(cuts):
        cells = pages[positions // PAGE_SIZE] * PAGE_SIZE + positions % PAGE_SIZE
        attention = PagedKv(pool.kv, positions[None], cells, PageTable(pages[None], positions[-1:] + 1))
        outputs.append(stack(inputs[:, positions], attention))
    return torch.cat(outputs, 1)


def test_slices_and_single_steps_over_the_pool_equal_transformers(pair):
    reference, ours, inputs = pair
    expected = reference(inputs_embeds=inputs).last_hidden_state
    torch.testing.assert_close(paged(ours, inputs, [30, 31, 32, 33, 69]), expected, atol=1e-4, rtol=0)


def test_full_attention_equals_transformers_with_an_open_mask(pair):
    reference, ours, inputs = pair
    expected = reference(inputs_embeds=inputs, attention_mask=torch.zeros(1, 1, LENGTH, LENGTH))
    hidden = ours(inputs, FullAttention())
    torch.testing.assert_close(hidden, expected.last_hidden_state, atol=1e-4, rtol=0)


def test_bfloat16_stays_close(pair):
    _, ours, inputs = pair
    exact = paged(ours, inputs, [60])
    rounded = paged(ours.bfloat16(), inputs.bfloat16(), [60])
    assert rounded.dtype == torch.bfloat16
    assert (rounded - exact).norm() < 0.05 * exact.norm()


@pytest.mark.parametrize("shape", [(0, 5), (5,), (2, 5), (3, 4, 5), (65, 5)])
def test_linear_equals_torchs(shape):
    layer, x = Linear(5, 7), torch.randn(shape)
    torch.testing.assert_close(layer(x), torch.nn.functional.linear(x, layer.weight, layer.bias))
