"""Judges the speech that each feature of a model gave."""

import re
from dataclasses import dataclass

import numpy as np

from legato.verify.features import Feature
from legato.verify.speaking import Take
from legato.verify.whisper import Transcriber, character_error_rate

_MAX_ERROR_RATE = 0.3
"""Of a single sentence, in which each word that Whisper mishears counts for a tenth."""
_SILENCE = 33
"""A peak of -60 dB."""


@dataclass(frozen=True)
class FeatureScore:
    """The verdict on one feature's speech."""

    name: str
    listen_for: str
    heard: str = ""
    error_rate: float | None = None
    """Of words, or of characters in Chinese. None if there was nothing to transcribe."""
    fault: str = ""
    skipped: str = ""
    """Why the words were not checked."""


def score_feature(
    transcriber: Transcriber, feature: Feature, take: Take | str, max_wer: float
) -> FeatureScore:
    """`take` is the speech, or the server's reason for refusing it."""
    if isinstance(take, str):
        return FeatureScore(feature.name, feature.listen_for, skipped=take)
    fault = "the model ran on to its length cap" if take.result.capped else ""
    if np.abs(np.frombuffer(take.pcm, "<i2").astype(np.int32)).max(initial=0) < _SILENCE:
        return FeatureScore(feature.name, feature.listen_for, fault="the audio is silent")
    if not feature.words:
        return FeatureScore(feature.name, feature.listen_for, fault=fault)
    if not transcriber.knows(feature.language):
        return FeatureScore(
            feature.name, feature.listen_for, fault=fault, skipped="this Whisper knows only English"
        )

    heard = transcriber.transcribe(take.pcm, take.result.sample_rate, feature.language)
    if feature.language == "zh":
        rate = character_error_rate(feature.words, heard)
    else:
        rate = transcriber.word_error_rate([feature.words], [heard])
    if aloud := [word for word in re.findall(r"\w+", heard.lower()) if word in feature.unspoken]:
        fault = f"the markup's '{aloud[0]}' was read aloud"
    elif rate > (limit := max(max_wer, _MAX_ERROR_RATE)):
        fault = f"the error rate is {rate:.0%}, above the limit of {limit:.0%}"
    return FeatureScore(feature.name, feature.listen_for, heard, rate, fault)
