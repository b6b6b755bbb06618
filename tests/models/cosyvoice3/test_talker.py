import ast
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from legato.contract.frames import Frames
from legato.contract.settings import StageSettings
from legato.contract.talker import Finish, TalkRequest
from legato.contract.voices import Voice
from legato.engine.sampling import draw_key
from legato.models.cosyvoice3 import talker as cosy
from legato.models.cosyvoice3.head import RepetitionAwareSampler, head_inputs
from legato.models.cosyvoice3.tokenizer import TextTokenizer
from legato.nn.llama import LlamaConfig
from legato.synthetic.cosyvoice3 import FULL_QWEN, TINY_QWEN
from tests.support.graphs import imitated_graphs
from tests.support.manifests import manifest_weights
from tests.support.references import reference
from tests.support.talking import talk, talk_alone

TRANSCRIPT = "So it went."


@pytest.fixture(scope="module")
def settings(tiny_checkpoint):
    return StageSettings("cosyvoice3", str(tiny_checkpoint("cosyvoice3")))


@pytest.fixture(scope="module")
def talker(settings):
    return cosy.load(settings)


def request(seed, text="Hello there."):
    tokens = np.random.default_rng(seed).integers(0, 6561, 20 + 9 * seed, dtype=np.int32)
    arrays = {"tokens": tokens, "transcript": np.frombuffer(TRANSCRIPT.encode(), np.uint8)}
    return TalkRequest(text, seed, Voice(arrays=arrays))


@pytest.fixture(scope="module")
def solo(talker):
    return [talk_alone(talker, request(seed)).tokens.tolist() for seed in range(4)]


def test_the_loader_explains_every_key_of_the_official_checkpoint():
    weights, meta = manifest_weights("cosyvoice3", "llm.pt"), torch.device("meta")
    config = LlamaConfig.from_transformers(FULL_QWEN)
    cosy.load_head(weights, config.width, {}, meta)
    cosy.load_text_embedding(weights, config.width, meta, torch.bfloat16)
    cosy.load_backbone(weights, config, meta, torch.bfloat16)
    assert weights.unexplained() == []


def test_every_steps_logits_equal_transformers_on_the_official_layout(talker, settings):
    one, logits = request(1), []
    with talker.engine.head.llm_decoder.register_forward_hook(lambda *call: logits.append(call[2].clone())):
        tokens = talk_alone(talker, one).tokens[:, 0].tolist()

    tensors = torch.load(Path(settings.model, "llm.pt"))
    qwen = transformers.Qwen2ForCausalLM(transformers.Qwen2Config(**TINY_QWEN)).eval().requires_grad_(False)
    qwen.load_state_dict(
        {k.removeprefix("llm.model."): v for k, v in tensors.items() if k.startswith("llm.")}
    )
    tokenizer = TextTokenizer(Path(settings.model, "CosyVoice-BlankEN"))
    text = [*tokenizer.encode("You are a helpful assistant."), tokenizer.end_of_prompt]
    text += tokenizer.encode(TRANSCRIPT) + tokenizer.encode(one.text)
    speech = tensors["speech_embedding.weight"]
    following = [6563, *one.voice.arrays["tokens"].tolist(), *tokens]
    inputs = torch.cat((speech[[6561]], qwen.model.embed_tokens.weight[text], speech[following]))
    hidden = qwen.model(inputs_embeds=inputs[None]).last_hidden_state[0, -len(tokens) - 1 :]
    torch.testing.assert_close(torch.cat(logits), hidden @ tensors["llm_decoder.weight"].T, atol=1e-4, rtol=0)


def omni_sampler():
    """Its module needs vLLM, so only the three sampling methods are compiled."""
    package = reference("vllm_omni.model_executor.models.cosyvoice3.tokenizer")
    tree = ast.parse(Path(package.__file__).with_name("cosyvoice3.py").read_text())
    holder = ast.parse("class Sampler: pass")
    holder.body[0].body = [
        node
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef) and node.name.endswith("_sample_one")
    ]
    generator = torch.Generator().manual_seed(0)
    scope = {
        "torch": torch,
        "Sequence": Sequence,
        "random_sample": lambda weights, _: torch.multinomial(weights, 1, generator=generator),
    }
    exec(compile(holder, "cosyvoice3.py", "exec"), scope)
    return scope["Sampler"]._ras_sample_one


@pytest.mark.parametrize(
    ("spread", "history"),
    [(1.5, []), (0.3, []), (1.5, [0, 1, *range(50, 59)])],
    ids=["top_p", "top_k", "repeat"],
)
def test_sampling_has_vllm_omnis_distribution(spread, history):
    draws, sample = 4000, omni_sampler()
    logits = (
        (spread * torch.randn(60, generator=torch.Generator().manual_seed(0))).sort(descending=True).values
    )
    theirs = [
        sample(logits, history, top_p=0.8, top_k=25, win_size=10, tau_r=0.1, generator=None)
        for _ in range(draws)
    ]
    recent = torch.from_numpy(
        head_inputs(0, 0, Frames.of_tokens(np.array(history, np.int32)[:, None]))["recent"]
    )
    keys = torch.from_numpy(np.array([draw_key(7, index) for index in range(10 * draws)]))
    ours = RepetitionAwareSampler({})(logits.expand(len(keys), -1), recent.expand(len(keys), -1), keys)

    expected = torch.tensor(theirs).bincount(minlength=60) / draws
    found = ours.bincount(minlength=60) / len(ours)
    assert (found - expected).abs().max() < 0.02
    assert (found[expected > 0].sum() > 0.99) and (expected[found == 0].sum() == 0)
    assert (found[1] == 0) == bool(history), "only the last ten tokens count as repeats"


@pytest.mark.parametrize(
    ("bias", "length", "finish"), [(1e4, 2 * 3, Finish.STOPPED), (-1e4, 20 * 3, Finish.CAPPED)]
)
def test_length_lies_between_two_and_twenty_frames_a_text_token(talker, bias, length, finish):
    def push_stop(module, inputs, logits):
        logits[:, 6561:] += bias

    with talker.engine.head.llm_decoder.register_forward_hook(push_stop):
        [(frames, ending)] = talk(talker, [request(0, "Hi.")])
    assert (len(frames), ending) == (length, finish)
    assert frames.tokens.max() < 6561


def test_staggered_streams_in_graphs_equal_their_solo_runs(settings, solo):
    with imitated_graphs():
        graphed = cosy.load(replace(settings, max_num_seqs=4, max_model_len=256))
        together = talk(graphed, [request(seed) for seed in range(4)], stagger=3)
    assert [frames.tokens.tolist() for frames, _ in together] == solo


@pytest.mark.parametrize("made", [1, 15, None])
def test_a_resumed_stream_says_the_rest(talker, solo, made):
    said = solo[2][:made]
    rest = talk_alone(talker, replace(request(2), resume=Frames.of_tokens(np.array(said, np.int32))))
    assert said + rest.tokens.tolist() == solo[2]


@pytest.mark.gpu
def test_on_a_gpu_graphs_equal_eager_and_bfloat16_stays_finite(settings):
    def tokens(**overrides):
        talker = cosy.load(replace(settings, device="cuda:0", **overrides))
        return [
            frames.tokens.tolist() for frames, _ in talk(talker, [request(s) for s in range(5)], stagger=3)
        ]

    assert tokens(dtype="float32") == tokens(dtype="float32", enforce_eager=True)
    assert min(map(len, tokens(dtype="bfloat16"))) >= 24  # an overflow would have raised
