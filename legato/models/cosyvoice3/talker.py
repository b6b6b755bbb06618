"""CosyVoice3's talker: Qwen2, from text to speech tokens at 25 Hz."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import nn

from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import PreparedVoice, VoiceSource
from legato.engine.head import EmbeddedPrompt, StockBackbone
from legato.engine.talker import EngineTalker, start_engine
from legato.errors import ConfigurationError
from legato.models.cosyvoice3 import tokenizer, voice
from legato.models.cosyvoice3.head import START, TASK, SpeechHead, head_inputs
from legato.models.cosyvoice3.prompt import PromptBuilder
from legato.models.cosyvoice3.reading import READING
from legato.nn.checkpoint import find_checkpoint, read_json
from legato.nn.device import place
from legato.nn.llama import FUSED, LlamaConfig, LlamaStack
from legato.nn.transfer import upload
from legato.nn.weights import Weights, blank_weights, load_module

_QWEN_FOLDER = "CosyVoice-BlankEN"
_QWEN_PREFIX = "llm.model.model."
_MAX_POSITIONS = 8192


def load(settings: StageSettings) -> "CosyVoice3Talker":
    qwen_files = [f"{_QWEN_FOLDER}/{name}" for name in ("config.json", *tokenizer.FILES)]
    folder = find_checkpoint(settings.model, [_weights_file(settings), *qwen_files, *voice.FILES])
    return CosyVoice3Talker(folder, settings)


def _weights_file(settings: StageSettings) -> str:
    return "llm.rl.pt" if settings.options.get("rl_talker") else "llm.pt"


def load_head(weights: Weights, width: int, sampling: Mapping[str, Any], device: torch.device) -> SpeechHead:
    """Always in float32: bfloat16 would round the logits to steps of several percent in probability."""
    with blank_weights():
        head = SpeechHead(width, sampling)
    return load_module(head, weights, device=device, dtype=torch.float32)


def load_text_embedding(
    weights: Weights, width: int, device: torch.device, dtype: torch.dtype
) -> nn.Embedding:
    weights.ignore("llm.model.lm_head.weight")
    table = weights.under(f"{_QWEN_PREFIX}embed_tokens.")
    with blank_weights():
        embedding = nn.Embedding(table.shape("weight")[0], width)
    return load_module(embedding, table, device=device, dtype=dtype)


def load_backbone(
    weights: Weights, config: LlamaConfig, device: torch.device, dtype: torch.dtype
) -> LlamaStack:
    with blank_weights():
        stack = LlamaStack(config)
    return load_module(stack, weights.under(_QWEN_PREFIX), device=device, dtype=dtype, fused=FUSED)


class CosyVoice3Talker(EngineTalker):
    capabilities = replace(
        READING,
        max_speaker_clips=1,
        needs_reference=True,
        instructions=True,
    )

    def __init__(self, folder: Path, settings: StageSettings) -> None:
        placement = place(settings)
        device, dtype = placement.device, placement.dtype
        qwen = read_json(folder / _QWEN_FOLDER / "config.json")
        config = LlamaConfig.from_transformers(qwen)
        file = folder / _weights_file(settings)
        weights = Weights.open(file)
        self._head = load_head(weights, config.width, settings.sampling, device)
        self._text_embedding = load_text_embedding(weights, config.width, device, dtype)

        text_tokenizer = tokenizer.TextTokenizer(folder / _QWEN_FOLDER)
        if text_tokenizer.size > self._text_embedding.num_embeddings:
            raise ConfigurationError(
                f"{folder}: the tokenizer has {text_tokenizer.size} ids, but {file.name} embeds only "
                f"{self._text_embedding.num_embeddings}"
            )
        self._prompts = PromptBuilder(text_tokenizer)
        self._voices = voice.VoicePreparer(folder)
        super().__init__(
            start_engine(
                settings,
                self._head,
                native=lambda: load_backbone(weights, config, device, dtype),
                stock=StockBackbone("qwen2", qwen, [file], _QWEN_PREFIX),
                max_positions=_MAX_POSITIONS,
                resident=[self._text_embedding],
            )
        )

    def prepare_voice(self, source: VoiceSource) -> PreparedVoice:
        return self._voices.prepare(source)

    def embed_prompt(self, request: TalkRequest) -> EmbeddedPrompt:
        prompt = self._prompts.build(request)
        device = self._text_embedding.weight.device
        text = self._text_embedding(upload(torch.tensor(prompt.text_ids), device))
        speech = self._head.speech_embedding(upload(torch.tensor([START, TASK, *prompt.clip_tokens]), device))
        inputs = torch.cat((speech[:1], text, speech[1:]))
        return EmbeddedPrompt(
            inputs, prompt.max_frames, partial(head_inputs, request.seed, prompt.min_frames)
        )
