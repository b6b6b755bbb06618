"""Reads emotion weights from text, with the Qwen3 fine-tune that comes with the checkpoint."""

import re
import threading
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers import AutoTokenizer, Qwen3ForCausalLM

from legato.errors import ConfigurationError
from legato.models.indextts2.emotion import EMOTIONS, MAX_WEIGHT

INSTRUCTION = "文本情感分类"
LABELS = ("高兴", "愤怒", "悲伤", "恐惧", "反感", "低落", "惊讶", "自然")  # in the order of EMOTIONS

_NAMED = dict(zip((*LABELS, *EMOTIONS), EMOTIONS * 2, strict=True))
_NAMING_KEYS = ("emotion", "emotion_label", "label", "情感", "情绪")
_FIELD = re.compile(r"""(\w+)["']?\s*:\s*["']?\s*(?:(-?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)|(\w+))""")
_MELANCHOLY = re.compile("低落|melanchol(?:y|ic)|depress(?:ion|ed)|gloomy", re.IGNORECASE)
_LONGEST_ANSWER = 192  # tokens; eight scores take under half of that


def weights_from_answer(answer: str, text: str) -> tuple[float, ...]:
    """The model's answer about `text` should be a JSON object of scores, but whatever it holds is taken."""
    scores = _scores(answer.rpartition("</think>")[2])
    weights = {emotion: min(max(scores.get(emotion, 0.0), 0.0), MAX_WEIGHT) for emotion in EMOTIONS}
    if _MELANCHOLY.search(text):  # the model calls melancholy sadness, even when it is named
        weights["sad"], weights["melancholic"] = weights["melancholic"], weights["sad"]
    if not any(weights.values()):
        weights["calm"] = 1.0
    return tuple(weights.values())


def _scores(answer: str) -> dict[str, float]:
    """An emotion that is only named scores 1."""
    fields = _FIELD.findall(answer)
    scores = {_NAMED[key]: float(number) for key, number, _ in fields if number and key in _NAMED}
    names = [word for key, _, word in fields if word and key in LABELS]
    if not (scores or names):
        names = [word for key, _, word in fields if key in _NAMING_KEYS] or [answer.strip(' \n"')]
    return scores | {_NAMED[name.lower()]: 1.0 for name in names if name.lower() in _NAMED}


class EmotionReader:
    """Turns a text into the eight emotion weights."""

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        try:
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            loaded: Any = Qwen3ForCausalLM.from_pretrained(folder, dtype=dtype, output_loading_info=True)
            model, report = loaded
            if report["missing_keys"]:  # transformers would leave them random
                raise ValueError(f"the tensor '{min(report['missing_keys'])}' is missing")
        except (OSError, ValueError, RuntimeError, SafetensorError) as error:
            raise ConfigurationError(
                f"cannot load {folder} ({error}); set `emo_text_model: false` to serve without it"
            ) from error
        self.model = model.to(device)
        self._one_at_a_time = threading.Lock()
        self._answers = lru_cache(maxsize=1024)(self._ask)  # each segment of a request asks the same

    def __call__(self, text: str) -> tuple[float, ...]:
        with self._one_at_a_time:
            return weights_from_answer(self._answers(text), text)

    def _ask(self, text: str) -> str:
        chat = [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": text}]
        prompt = self._tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, enable_thinking=False, tokenize=False
        )
        inputs = self._tokenizer(prompt, return_tensors="pt").to(self.model.device)
        # Greedy, so that the audio depends on the request and its seed alone.
        output = self.model.generate(
            **inputs,
            do_sample=False,
            max_new_tokens=_LONGEST_ANSWER,
            pad_token_id=self._tokenizer.eos_token_id,
        )
        return str(
            self._tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True)
        )
