"""Emotion control: checks a request's `extra_params`, and mixes the vector that the talker is given."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from legato.contract.voices import Arrays
from legato.errors import InvalidRequestError

EMOTIONS = ("happy", "angry", "sad", "afraid", "disgusted", "melancholic", "surprised", "calm")
EMOTION_AUDIO = "emo_audio"
MAX_WEIGHT = 1.2

Vector = NDArray[np.float32]
Weight = Annotated[float, Field(ge=0, le=MAX_WEIGHT)]


class EmotionParams(BaseModel):
    """A request's emotion settings, under vLLM-Omni's names. Text outranks a vector, and a vector outranks
    `emo_audio`."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False, frozen=True)

    emo_vector: Annotated[list[Weight], Field(min_length=len(EMOTIONS), max_length=len(EMOTIONS))] | None = (
        None
    )
    emo_alpha: Annotated[float, Field(ge=-10, le=10)] = 1.0
    emo_text: Annotated[str, Field(max_length=2000)] | None = None
    use_emo_text: bool | None = None
    use_random: bool = False

    @staticmethod
    def parse(params: Mapping[str, Any]) -> EmotionParams:
        try:
            return EmotionParams.model_validate({k: v for k, v in params.items() if v is not None})
        except ValidationError as error:
            fault = error.errors()[0]
            name = str(fault["loc"][0])
            raise InvalidRequestError(f"extra_params.{name}: {fault['msg']}", param=name) from error

    def text_to_read(self, spoken: str) -> str | None:
        """The text whose emotion is wanted, if any is."""
        wanted = bool(self.emo_text) if self.use_emo_text is None else self.use_emo_text
        return (self.emo_text or spoken) if wanted else None


class EmotionTable:
    """For each emotion, a few speakers' style vectors and the emotion vectors of their performances."""

    def __init__(self, styles: Vector, vectors: Vector, group_sizes: Sequence[int]) -> None:
        edges = np.cumsum(group_sizes)[:-1]
        self._styles = np.split(styles / np.linalg.norm(styles, axis=1, keepdims=True), edges)
        self._vectors = np.split(vectors, edges)

    def mix(self, voice: Arrays, params: EmotionParams, weights: Sequence[float] | None, seed: int) -> Vector:
        """The vector for a prepared voice. `weights` are the request's own, or those read from text."""
        own = voice["emotion"]
        if weights is None:
            return own + np.float32(params.emo_alpha) * (voice.get(EMOTION_AUDIO, own) - own)

        scale = min(max(params.emo_alpha, 0.0), 1.0)
        if scale < 1:
            weights = [int(weight * scale * 10_000) / 10_000 for weight in weights]
        if params.use_random:
            chosen = np.random.default_rng(seed).integers([len(group) for group in self._vectors])
        else:
            chosen = np.array([(group @ voice["style"]).argmax() for group in self._styles])
        rows = np.stack([group[row] for group, row in zip(self._vectors, chosen, strict=True)])
        shares = np.array(weights, np.float32)
        return shares @ rows + (1 - shares.sum()) * own
