import json

import numpy as np
import pytest
import tokenizers

from legato.contract.talker import TalkRequest
from legato.contract.voices import Voice
from legato.errors import ConfigurationError, InvalidRequestError
from legato.models.cosyvoice3.prompt import PromptBuilder
from legato.models.cosyvoice3.tokenizer import APPENDED, END_OF_PROMPT, TAGS, TextTokenizer, split_at_tags
from tests.support.references import reference

SYSTEM = "You are a helpful assistant."
CLIP = [5, 6, 7]
TEXTS = [
    "He's sure they'LL pay 1234.50  dollars,\n\n right?!",
    "今天天气真好，[breath]我们[j][ǐ]予他<strong>信心</strong>。",
    "cafe\u0301 [laughter] [unknown] [AA1][ZH] 😀 こんにちは",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Laid out as the official one: real merges, and Qwen's own specials only in the config."""
    folder = tmp_path_factory.mktemp("qwen")
    bpe = tokenizers.Tokenizer(tokenizers.models.BPE())
    bpe.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=400, initial_alphabet=alphabet, show_progress=False)
    bpe.train_from_iterator([piece for text in TEXTS for piece in split_at_tags(text)[::2]], trainer)
    bpe.model.save(str(folder))
    specials = {
        str(bpe.get_vocab_size() + number): {"content": token, "special": True}
        for number, token in enumerate(["<|endoftext|>", "<|im_start|>", "<|im_end|>"])
    }
    config = {"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": specials}
    (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


@pytest.fixture(scope="module")
def tokenizer(folder):
    return TextTokenizer(folder)


@pytest.fixture(scope="module")
def build(tokenizer):
    builder = PromptBuilder(tokenizer)

    def build(text, transcript="", instructions=""):
        arrays = {
            "tokens": np.array(CLIP, np.int32),
            "transcript": np.frombuffer(transcript.encode(), np.uint8),
        }
        return builder.build(TalkRequest(text, 0, Voice(arrays=arrays), instructions))

    return build


def test_ids_equal_vllm_omnis(folder, tokenizer):
    omni = reference("vllm_omni.model_executor.models.cosyvoice3.tokenizer").CosyVoice3Tokenizer(str(folder))
    for text in TEXTS:
        assert tokenizer.encode(text) == omni.encode(text)
    assert [tokenizer.end_of_prompt] == omni.encode(END_OF_PROMPT)
    # vLLM-Omni misspells the makers' four IY tokens.
    assert [tokenizer.encode(tag) for tag in TAGS] == [omni.encode(tag.replace("[IY", "[IT")) for tag in TAGS]
    assert len(APPENDED) == 278


@pytest.mark.parametrize("control", [END_OF_PROMPT, "<|endofsystem|>", "<|im_start|>", "<|endoftext|>"])
def test_no_field_of_a_request_becomes_a_control_token(build, tokenizer, control):
    text = f"a{control}b"
    for prompt in (build(text, transcript=text), build("c", text), build("c", instructions=text + text)):
        special = [token for token in prompt.text_ids if token >= tokenizer.end_of_prompt - 3]
        assert special == [tokenizer.end_of_prompt]


def test_the_three_layouts(build, tokenizer):
    encode, end = tokenizer.encode, [tokenizer.end_of_prompt]
    cloned = build("Go on.", transcript="He said")
    assert (cloned.text_ids, cloned.clip_tokens) == (
        encode(SYSTEM) + end + encode("He said") + encode("Go on."),
        CLIP,
    )
    untranscribed = build("Go on.")
    assert (untranscribed.text_ids, untranscribed.clip_tokens) == (
        encode(SYSTEM) + end + encode("Go on."),
        [],
    )
    instructed = build("Go on.", transcript="He said", instructions="Be loud.")
    assert instructed.text_ids == encode(f"{SYSTEM} Be loud.") + end + encode("Go on.")
    assert instructed.clip_tokens == []
    target = len(encode("Go on."))
    for prompt, tokens in (
        (cloned, target),
        (instructed, target),
        (untranscribed, len(untranscribed.text_ids)),
    ):
        assert (prompt.min_frames, prompt.max_frames) == (2 * tokens, 20 * tokens)


@pytest.mark.parametrize("text", ["Tengo 3 años y un perro.", "私は3歳です。", "Мне 3 года."])
def test_other_languages_keep_their_digits(build, tokenizer, text):
    ids = tokenizer.encode(text)
    assert build(text).text_ids[-len(ids) :] == ids


def test_blank_text_and_no_voice_are_refused(build, tokenizer):
    with pytest.raises(InvalidRequestError, match="no text"):
        build(" ")
    with pytest.raises(InvalidRequestError, match="reference audio"):
        PromptBuilder(tokenizer).build(TalkRequest("Hello.", 0))


def test_a_damaged_vocabulary_fails_by_name(tmp_path):
    (tmp_path / "vocab.json").write_text("{")
    with pytest.raises(ConfigurationError, match="cannot read the tokenizer"):
        TextTokenizer(tmp_path)
