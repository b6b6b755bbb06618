"""Transcribes speech with Whisper, and measures its word error rate."""

import sys
from collections.abc import Sequence

import jiwer
import numpy as np
import soxr
import torch
from transformers import WhisperForConditionalGeneration, WhisperProcessor
from transformers.utils import logging

from legato.errors import ConfigurationError

DEFAULT_MODEL = "openai/whisper-base"
_RATE = 16_000
_WINDOW_S = 30
_MAX_TOKENS_PER_S = 12
"""Well above any speech. On noise, Whisper would repeat itself to the end of its context."""


class Transcriber:
    """A Whisper model, on the CPU."""

    def __init__(self, model: str = DEFAULT_MODEL) -> None:
        logging.set_verbosity_error()
        if not sys.stderr.isatty():
            logging.disable_progress_bar()
        try:
            self._processor = WhisperProcessor.from_pretrained(model)
            self._model = WhisperForConditionalGeneration.from_pretrained(model, dtype=torch.float32)
        except (OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise ConfigurationError(f"cannot load the Whisper model '{model}': {reason}") from error
        self._multilingual = bool(getattr(self._model.generation_config, "is_multilingual", False))

    def knows(self, language: str) -> bool:
        return language == "en" or self._multilingual

    def transcribe(self, pcm: bytes, sample_rate: int, language: str = "en") -> str:
        """Speech, as mono s16le of any length, to text. Decoding is greedy, so it repeats."""
        samples = soxr.resample(np.frombuffer(pcm, "<i2").astype(np.float32) / 32768, sample_rate, _RATE)
        duration_s = len(samples) / _RATE
        is_long = duration_s > _WINDOW_S
        features = self._processor(
            samples,
            sampling_rate=_RATE,
            return_tensors="pt",
            return_attention_mask=True,
            truncation=False,
            padding="longest" if is_long else "max_length",
        )
        with torch.inference_mode():
            tokens = self._model.generate(
                **features,
                language=language if self._multilingual else None,
                return_timestamps=is_long,
                max_new_tokens=8 + round(min(duration_s, _WINDOW_S) * _MAX_TOKENS_PER_S),
            )
        return str(self._processor.batch_decode(tokens, skip_special_tokens=True)[0]).strip()

    def word_error_rate(self, meant: Sequence[str], heard: Sequence[str]) -> float:
        """Over all the sentences together, ignoring case, punctuation and how numbers are written."""
        normalise = self._processor.tokenizer.normalize
        return float(jiwer.wer([normalise(text) for text in meant], [normalise(text) for text in heard]))


def character_error_rate(meant: str, heard: str) -> float:
    """For Chinese, which Whisper writes in either script, and with digits or without."""
    from legato.models.normalisation import (  # loads grammars that English never needs
        read_numbers,
        simplified,
    )

    meant, heard = (
        "".join(filter(str.isalnum, read_numbers(simplified(text), "zh"))) for text in (meant, heard)
    )
    return float(jiwer.cer(meant, heard))
