"""Checked reading of a checkpoint's tokenizer and weights, and of a request's voice and `extra_params`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from legato.contract.voices import Voice
from legato.errors import ConfigurationError, InvalidRequestError
from legato.nn.weights import Weights


def read_tokenizer(folder: Path) -> Tokenizer:
    """It reads special tokens as plain text, so that a request cannot write the prompt's own markers."""
    path = folder / "tokenizer.json"
    try:
        tokenizer = Tokenizer.from_file(str(path))
    except Exception as error:  # the library raises nothing narrower
        raise ConfigurationError(f"cannot read {path}: {error}") from error
    tokenizer.encode_special_tokens = True
    tokenizer.no_padding()
    tokenizer.no_truncation()
    return tokenizer


def refuse_unused(weights: Weights) -> None:
    """A tensor that nothing took belongs to a part that we would silently skip."""
    if unused := weights.unexplained():
        raise ConfigurationError(f"{weights.name}: config.json leaves no place for the tensor '{unused[0]}'")


def voice_rows(voice: Voice, name: str, width: int) -> NDArray[np.float32]:
    """One of a prepared voice's arrays, [n, width]. It has no rows if the voice lacks it."""
    rows = voice.arrays.get(name, np.empty((0, width), np.float32))
    if rows.dtype != np.float32 or rows.shape[1:] != (width,):
        raise InvalidRequestError(f"the voice's '{name}' was not prepared by this model", param="voice")
    return rows


def voice_text(voice: Voice, name: str) -> str:
    return voice.arrays[name].tobytes().decode(errors="replace") if name in voice.arrays else ""


def number_param(params: Mapping[str, Any], name: str, default: float, *, maximum: float) -> float:
    value = params.get(name, default)
    if isinstance(value, bool) or not isinstance(value, int | float) or not 0 <= value <= maximum:
        raise InvalidRequestError(
            f"extra_params.{name} must be a number from 0 to {maximum:g}", param="extra_params"
        )
    return float(value)


def choice_param(params: Mapping[str, Any], name: str, default: str, choices: Sequence[str]) -> str:
    value = params.get(name, default)
    if not isinstance(value, str) or value not in choices:
        raise InvalidRequestError(
            f"extra_params.{name} must be one of {', '.join(choices)}", param="extra_params"
        )
    return value
