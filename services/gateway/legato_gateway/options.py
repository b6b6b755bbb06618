"""Refuses, by name, whatever in a request is out of range or beyond the model."""

import json
import re
from collections.abc import Sequence

from legato.contract.capabilities import Capabilities
from legato.deploy.plan import Plan
from legato.errors import InvalidRequestError
from legato.text.language import Language
from legato_gateway.request import Reference, SpeechOptions

_MAX_INSTRUCTIONS_CHARS = 2000
_MAX_TRANSCRIPT_CHARS = 10_000
_MAX_PARAMS_CHARS = 100_000
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:-[a-z\d]{1,8}){0,4}", re.IGNORECASE | re.ASCII)
_LANGUAGE_CODES = {
    **{"chinese": "zh", "english": "en", "french": "fr", "german": "de", "italian": "it", "japanese": "ja"},
    **{"korean": "ko", "portuguese": "pt", "russian": "ru", "spanish": "es", "auto": "", "": ""},
}


def check_options(options: SpeechOptions, capabilities: Capabilities, plan: Plan) -> None:
    _check_range("speed", options.speed, 0.25, 4)
    _check_range("seed", options.seed, -(2**63), 2**63 - 1)
    _check_range("max_new_tokens", options.max_new_tokens, 1, 2**31 - 1)
    _check_range("initial_chunk_frames", options.initial_chunk_frames, 0, 4096)
    _check_range("startup_buffer_s", options.startup_buffer_s, 0, 60)
    _check_range("first_audio_budget_s", options.first_audio_budget_s, 0, 3600)
    if options.instructions and not capabilities.instructions:
        raise InvalidRequestError(f"{plan.pipeline} does not take `instructions`", param="instructions")
    _check_text("instructions", options.instructions, _MAX_INSTRUCTIONS_CHARS)
    _check_text("voice", options.voice, _MAX_INSTRUCTIONS_CHARS)
    for name in options.extra_params:
        if name not in capabilities.params:
            known = ", ".join((*capabilities.params, *capabilities.audio_params)) or "none"
            raise InvalidRequestError(
                f"{plan.pipeline} has no extra parameter {name[:100]!r}; it takes: {known}",
                param="extra_params",
            )
    try:
        params = json.dumps(dict(options.extra_params), ensure_ascii=False, allow_nan=False)
    except ValueError:
        raise InvalidRequestError("numbers in `extra_params` must be finite", param="extra_params") from None
    _check_text("extra_params", params, _MAX_PARAMS_CHARS)


def stated_language(language: str, capabilities: Capabilities) -> str:
    """A tag such as `pt-BR`, from a tag, a locale or one of vLLM-Omni's names. Empty if none is stated."""
    tag = _LANGUAGE_CODES.get(language.lower(), re.split("[.@]", language)[0].replace("_", "-"))
    if not tag:
        return ""
    code, dash, region = tag.partition("-")
    if capabilities.language and Language.parse(tag).code != Language.parse(capabilities.language).code:
        raise InvalidRequestError(
            f"this model's only language is {capabilities.language!r}", param="language"
        )
    if not _LANGUAGE_TAG.fullmatch(tag):
        raise InvalidRequestError(
            f"`language` must be a tag such as `de` or `pt-BR`, not {language[:40]!r}", param="language"
        )
    return code.lower() + dash + region


def speaks(capabilities: Capabilities, tag: str) -> bool:
    """Whether the model is known to speak this language, or declares none. Any model speaks the empty tag."""
    spoken = {Language.parse(own).code for own in capabilities.spoken_languages}
    return not (tag and spoken) or Language.parse(tag).code in spoken


def check_voice_source(
    references: Sequence[Reference], embedding: Sequence[float], capabilities: Capabilities, plan: Plan
) -> None:
    most = capabilities.max_speaker_clips
    if sum(reference.role == "speaker" for reference in references) > most:
        fault = f"takes at most {most} reference clip{'s' * (most > 1)}" if most else "cannot clone voices"
        raise InvalidRequestError(f"{plan.pipeline} {fault}", param="ref_audio")
    for reference in references:
        if reference.role not in ("speaker", *capabilities.audio_params):
            raise InvalidRequestError(
                f"{plan.pipeline} does not take `{reference.role}`", param="extra_params"
            )
        _check_text("ref_text", reference.transcript, _MAX_TRANSCRIPT_CHARS)
    width = capabilities.speaker_embedding_width
    lengths = [speakers * width for speakers in range(1, max(1, most) + 1)]  # their vectors, end to end
    if embedding and (len(embedding) not in lengths or not all(abs(value) < 1e30 for value in embedding)):
        fault = f"needs {width} finite numbers in" if width else "does not take"
        raise InvalidRequestError(f"{plan.pipeline} {fault} `speaker_embedding`", param="speaker_embedding")


def _check_text(name: str, text: str, limit: int) -> None:
    if len(text) > limit:
        raise InvalidRequestError(f"`{name}` is over the limit of {limit:,} characters", param=name)
    try:
        text.encode()
    except UnicodeEncodeError:
        raise InvalidRequestError(f"`{name}` holds half of a surrogate pair", param=name) from None


def _check_range(name: str, value: float | None, low: float, high: float) -> None:
    if value is not None and not low <= value <= high:
        raise InvalidRequestError(f"`{name}` must be from {low} to {high}, not {value}", param=name)
