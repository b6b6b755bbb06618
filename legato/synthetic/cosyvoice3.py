"""A checkpoint in the official layout, with random weights. It speaks noise, for about as long as speech."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers.pre_tokenizers import ByteLevel
from torch import Tensor

from legato.models.cosyvoice3.flow import FlowConfig
from legato.models.cosyvoice3.geometry import SPEECH_TOKENS
from legato.models.cosyvoice3.loading import DIT, FLOW_FILE, HIFT_FILE
from legato.models.cosyvoice3.voice import SPEAKER_FILE, TOKENIZER_FILE
from legato.synthetic.cosyvoice3_layout import flow_layout, hift_layout, talker_layout
from legato.synthetic.random_weights import random_tensors
from legato.synthetic.stand_in_graphs import write_graph, write_speaker_graph

FULL_QWEN = {
    "architectures": ["Qwen2ForCausalLM"],
    "model_type": "qwen2",
    "hidden_act": "silu",
    "hidden_size": 896,
    "intermediate_size": 4864,
    "max_position_embeddings": 32768,
    "num_attention_heads": 14,
    "num_hidden_layers": 24,
    "num_key_value_heads": 2,
    "rms_norm_eps": 1e-6,
    "rope_theta": 1e6,
    "tie_word_embeddings": True,
    "vocab_size": 151_936,
}
TINY_QWEN = FULL_QWEN | {
    "hidden_size": 128,
    "intermediate_size": 128,
    "num_attention_heads": 4,
    "num_hidden_layers": 2,
    "vocab_size": 576,
}
FULL_FLOW = FlowConfig()
TINY_FLOW = FlowConfig(layers=2, width=32, heads=2, head_size=16, ffn_width=48, lookahead_width=24)
FULL_HIFT_WIDTH, TINY_HIFT_WIDTH = 512, 32

_QWEN_SPECIALS = ("<|endoftext|>", "<|im_start|>", "<|im_end|>")


def write(folder: Path, full: bool = False) -> None:
    qwen = FULL_QWEN if full else TINY_QWEN
    _write_qwen_folder(folder / "CosyVoice-BlankEN", qwen)
    torch.save(talker_tensors(qwen), folder / "llm.pt")
    torch.save(flow_tensors(FULL_FLOW if full else TINY_FLOW), folder / FLOW_FILE)
    torch.save(hift_tensors(FULL_HIFT_WIDTH if full else TINY_HIFT_WIDTH), folder / HIFT_FILE)
    write_speaker_graph(folder / SPEAKER_FILE)
    _write_tokenizer_graph(folder / TOKENIZER_FILE)


def talker_tensors(qwen: Mapping[str, Any]) -> dict[str, Tensor]:
    """A talker that stops soon after it may: at two tokens a byte of text, that is near the pace of speech.

    Channel 0 carries a constant from the speech embedding to the head, where it favours the stop ids.
    """
    layout = talker_layout(qwen)
    del layout["llm.model.lm_head.weight"]
    tensors = random_tensors(layout)
    for key, tensor in tensors.items():
        if key.endswith(("o_proj.weight", "down_proj.weight")):
            tensor /= qwen["num_hidden_layers"] ** 0.5
            tensor[0] = 0
        elif key.endswith(("embed_tokens.weight", "speech_embedding.weight")):
            tensor *= qwen["hidden_size"] ** 0.5
    tensors["speech_embedding.weight"][:, 0] = 2
    head = tensors["llm_decoder.weight"].mul_(2)
    head[:SPEECH_TOKENS, 0], head[SPEECH_TOKENS:, 0] = 0, 1
    tensors["llm.model.lm_head.weight"] = tensors["llm.model.model.embed_tokens.weight"]
    return tensors


def flow_tensors(config: FlowConfig) -> dict[str, Tensor]:
    tensors = random_tensors(flow_layout(config))
    # Tokens and the speaker must be heard above the solver's noise.
    tensors["input_embedding.weight"] *= 9
    tensors["spk_embed_affine_layer.weight"] *= 14
    exponents = torch.arange(0, config.head_size, 2) / config.head_size
    tensors[f"{DIT}rotary_embed.inv_freq"] = 10_000**-exponents
    return tensors


def hift_tensors(width: int) -> dict[str, Tensor]:
    """A vocoder that is voiced, near 150 Hz, and stays clear of clipping."""
    tensors = random_tensors(hift_layout(width))
    for key, tensor in tensors.items():
        if key.endswith("original0") and ".convs2." in key:
            tensor *= 0.3
    tensors["conv_post.bias"][:9] -= 0.5
    tensors["f0_predictor.classifier.weight"] *= 10
    tensors["f0_predictor.classifier.bias"] += 150
    return tensors


def _write_qwen_folder(folder: Path, qwen: Mapping[str, Any]) -> None:
    """A byte-level vocabulary without merges."""
    vocabulary = {symbol: index for index, symbol in enumerate(sorted(ByteLevel.alphabet()))}
    specials = {
        str(len(vocabulary) + index): {"content": token, "special": True}
        for index, token in enumerate(_QWEN_SPECIALS)
    }
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "merges.txt").write_text("#version: 0.2\n")
    for name, content in (
        ("config.json", qwen),
        ("vocab.json", vocabulary),
        ("tokenizer_config.json", {"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": specials}),
    ):
        (folder / name).write_text(json.dumps(content, indent=2))


def _write_tokenizer_graph(path: Path) -> None:
    """In place of the speech tokenizer: every four frames become eight ternary digits."""
    text = """
        tokenizer (float[1, 128, frames] feats, int32[1] feats_length) => (int32[1, tokens] indices) {
            projected = Conv<strides = [4], pads = [2, 2]>(feats, projection)
            wrapped = Sin(projected)
            signed = Round(wrapped)
            digits = Add(signed, one)
            summed = MatMul(powers, digits)
            indices = Cast<to = 6>(summed)
        }
    """
    constants = {
        "projection": np.random.default_rng(0).standard_normal((8, 128, 5), np.float32),
        "one": np.ones((), np.float32),
        "powers": 3 ** np.arange(8, dtype=np.float32),
    }
    write_graph(path, text, constants)
