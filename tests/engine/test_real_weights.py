"""The native engine on trained weights, where an error that random ones would hide changes the text."""

import pytest
import torch
import transformers
from torch import nn

from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.engine.head import EmbeddedPrompt, Emission, Head
from legato.engine.talker import EngineTalker, start_engine
from legato.nn.checkpoint import find_checkpoint, read_json
from legato.nn.llama import FUSED, LlamaConfig, LlamaStack
from legato.nn.weights import Weights, load_module
from tests.support.talking import talk

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPTS = [
    "The capital of France is",
    # Its first few frames cross from one page of the cache to the next.
    "Tom has a red boat, Ann has a green kite, and Joe has a small black dog called Pip. "
    "The one who has the kite is",
]


class GreedyHead(Head):
    token_width = 1

    def __init__(self, table):
        super().__init__()
        self.table = nn.Embedding.from_pretrained(table)

    def blank_head_inputs(self):
        return {}

    def embed(self, tokens, latents, index):
        return self.table(tokens[:, 0])

    def emit(self, hidden, head_inputs):
        tokens = (hidden @ self.table.weight.T).argmax(-1)
        return Emission(stop=tokens < 0, tokens=tokens[:, None])


class TextTalker(EngineTalker):
    def embed_prompt(self, request):
        ids = torch.tensor(request.params["ids"])
        return EmbeddedPrompt(self.engine.head.table(ids), request.max_frames, lambda frames: {})


@pytest.mark.parametrize(
    ("kernels", "tokens"),
    [pytest.param("torch", 24, marks=pytest.mark.slow), pytest.param("triton", 5, marks=pytest.mark.kernels)],
)
def test_greedy_text_equals_transformers(kernels, tokens):
    folder = find_checkpoint(
        MODEL, ["config.json", "model.safetensors", "tokenizer.json", "tokenizer_config.json"]
    )
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    reference = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    prompts = [tokenizer.encode(prompt) for prompt in PROMPTS]
    assert len(prompts[1]) < 32 < len(prompts[1]) + tokens - 1
    generated = (
        reference.generate(torch.tensor([ids]), do_sample=False, max_new_tokens=tokens, eos_token_id=-1)
        for ids in prompts
    )
    expected = [tokenizer.decode(ids[0, -tokens:]) for ids in generated]

    weights = Weights.open(folder / "model.safetensors").under("model.")
    with torch.device("meta"):
        blank = LlamaStack(LlamaConfig.from_transformers(read_json(folder / "config.json"), qkv_bias=False))
    engine = start_engine(
        StageSettings("text", MODEL, kernels=kernels),
        GreedyHead(weights.take("embed_tokens.weight").float()),
        native=lambda: load_module(blank, weights, device="cpu", dtype=torch.float32, fused=FUSED),
        max_positions=128,
    )
    spoken = talk(
        TextTalker(engine), [TalkRequest("", 0, max_frames=tokens, params={"ids": ids}) for ids in prompts]
    )
    assert [tokenizer.decode(frames.tokens[:, 0]) for frames, _ in spoken] == expected
    assert "Paris" in expected[0]
