"""Random weights in the release's layout, with the auxiliary models in sub-folders. They speak noise."""

import io
import json
import math
import string
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
import yaml
from safetensors.torch import save_file
from sentencepiece import SentencePieceTrainer
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from torch import Tensor
from transformers import PreTrainedTokenizerFast, Qwen3Config, Qwen3ForCausalLM, SeamlessM4TFeatureExtractor

from legato.models.indextts2 import files
from legato.models.indextts2.config import RELEASE, Config, VocoderConfig
from legato.nn.weights import blank_weights
from legato.synthetic.indextts2_layout import layouts
from legato.synthetic.random_weights import random_tensors


@dataclass(frozen=True)
class Sizes:
    config: Config
    vocoder: VocoderConfig
    w2v_bert: Mapping[str, Any]
    """What differs from transformers' defaults, which are the release's."""
    qwen: Mapping[str, Any]
    spoken_codes: int
    """About how long the talker goes on, whatever the text."""


def _qwen(width: int, layers: int, heads: int, head_size: int, vocabulary: int) -> dict[str, Any]:
    return {
        "hidden_size": width,
        "intermediate_size": 3 * width,
        "num_hidden_layers": layers,
        "num_attention_heads": heads,
        "num_key_value_heads": heads // 2,
        "head_dim": head_size,
        "vocab_size": vocabulary,
    }


_TINY_CONFORMER = {"output_size": 16, "linear_units": 32, "attention_heads": 2, "num_blocks": 1}
_TINY_CONFIG = {
    "gpt": {
        "model_dim": 64,
        "heads": 2,
        "layers": 2,
        "number_text_tokens": 256,
        "condition_module": _TINY_CONFORMER,
        "emo_condition_module": _TINY_CONFORMER,
    },
    "semantic_codec": {
        "hidden_size": 32,
        "vocos_dim": 16,
        "vocos_intermediate_dim": 32,
        "vocos_num_layers": 1,
    },
    "s2mel": {
        "length_regulator": {"channels": 16},
        "DiT": {"hidden_dim": 16, "num_heads": 1, "depth": 1},
        "wavenet": {"hidden_dim": 16, "num_layers": 2},
    },
}
TINY = Sizes(
    Config.model_validate(_TINY_CONFIG),
    VocoderConfig(
        upsample_initial_channel=32,
        upsample_rates=(8, 8, 4),
        upsample_kernel_sizes=(16, 16, 8),
        resblock_kernel_sizes=(3,),
        resblock_dilation_sizes=((3,),),
    ),
    {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2, "num_hidden_layers": 18},
    _qwen(16, 1, 2, 8, 258),
    spoken_codes=110,
)
FULL = Sizes(RELEASE, VocoderConfig(), {}, _qwen(1024, 28, 16, 128, 151_936), spoken_codes=700)

_CHAT_TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "<|im_start|>assistant\n"
)


def write(folder: Path, full: bool = False) -> None:
    sizes = FULL if full else TINY
    write_speech_models(folder, sizes)
    _write_emotion_text_model(folder / files.EMOTION_TEXT_MODEL, sizes.qwen)


def write_speech_models(folder: Path, sizes: Sizes) -> None:
    """All but the optional model that reads emotion from text."""
    for path, shapes in layouts(sizes.config, sizes.vocoder, sizes.w2v_bert).items():
        tensors = random_tensors(shapes)
        if path == files.GPT:
            _tune_talker(tensors, sizes)
        elif path == files.BIGVGAN.local_weights:
            _tune_vocoder(tensors)
        elif path == files.FEATURE_STATS:
            tensors["var"].exp_()
        _save(tensors, folder / path)

    (folder / files.CONFIG).write_text(yaml.safe_dump(sizes.config.model_dump(mode="json")))
    (folder / files.BIGVGAN.subfolder / "config.json").write_text(sizes.vocoder.model_dump_json())
    (folder / files.W2V_BERT.subfolder / "config.json").write_text(json.dumps(sizes.w2v_bert))
    SeamlessM4TFeatureExtractor().save_pretrained(folder / files.W2V_BERT.subfolder)
    _write_tokenizer(folder / files.TOKENIZER)


def _tune_talker(tensors: dict[str, Tensor], sizes: Sizes) -> None:
    """Make the talker stop: positions push its state ever harder in a direction that the stop code reads."""
    gpt = sizes.config.gpt
    for key, tensor in tensors.items():
        if key.endswith(("embedding.weight", "emb.weight")):
            tensor *= math.sqrt(gpt.model_dim) / 2  # so that the text and the last code matter
        elif key.endswith("c_proj.weight"):
            tensor /= 2 * math.sqrt(gpt.layers)
    direction = torch.tensor([1.0, -1.0]).repeat(gpt.model_dim // 2)
    positions = tensors["mel_pos_embedding.emb.weight"]
    positions += (torch.arange(len(positions)) / sizes.spoken_codes).pow(6).clamp(max=8)[:, None] * direction
    # The logit is 100 times the cosine, less 70.
    tensors["mel_head.weight"][gpt.stop_mel_token] = 100 * direction / gpt.model_dim
    tensors["mel_head.bias"][gpt.stop_mel_token] = -70


def _tune_vocoder(tensors: dict[str, Tensor]) -> None:
    """Keep the samples centred, and clear of the clamp."""
    for key, tensor in tensors.items():
        if key.endswith("weight_g") and (".convs2." in key or "conv_pre" in key):
            tensor *= 0.3
    last = tensors["generator/conv_post.weight_v"]
    last -= last.mean(dim=-1, keepdim=True)
    tensors["generator/conv_post.weight_g"] *= 0.2


def _save(tensors: dict[str, Tensor], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".safetensors":
        save_file(tensors, path)
        return
    nested: dict[str, Any] = {}
    for key, tensor in tensors.items():
        *levels, name = key.split("/")
        holder = nested
        for level in levels:
            holder = holder.setdefault(level, {})
        holder[name] = tensor.long() if name.endswith("num_batches_tracked") else tensor
    torch.save(nested.get("", nested), path)


def _write_tokenizer(path: Path) -> None:
    alphabet = (
        string.ascii_uppercase
        + string.digits
        + ",.!?'-"
        + "你好世界的一是不了人我在有他这中零二三四五六七八九十"
    )
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter([" ".join(alphabet)]),
        model_writer=model,
        model_type="bpe",
        vocab_size=2 * len(alphabet) + 4,
        character_coverage=1.0,
        bos_id=0,
        eos_id=1,
        unk_id=2,
        minloglevel=2,
    )
    path.write_bytes(model.getvalue())


def _write_emotion_text_model(folder: Path, sizes: Mapping[str, Any]) -> None:
    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    by_byte = Tokenizer(models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    by_byte.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    by_byte.decoder = decoders.ByteLevel()
    by_byte.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=by_byte, eos_token="<|im_end|>", chat_template=_CHAT_TEMPLATE
    )
    tokenizer.save_pretrained(folder)

    config = Qwen3Config.from_dict(
        {**sizes, "tie_word_embeddings": True, "eos_token_id": tokenizer.eos_token_id}
    )
    config.save_pretrained(folder)
    with blank_weights():
        shapes = {key: blank.shape for key, blank in Qwen3ForCausalLM(config).named_parameters()}
    save_file(random_tensors(shapes, dtype=torch.bfloat16), folder / "model.safetensors", {"format": "pt"})
