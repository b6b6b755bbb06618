"""JSON that several of OpenAI's routes send."""

from collections.abc import Iterable
from typing import Any

from legato_gateway.api.server.synthesis import Synthesis
from legato_gateway.request import Word

PARTIAL_AUDIO = {"partial_audio": True, "action": "discard"}


def describe_usage(synthesis: Synthesis) -> dict[str, Any]:
    """In characters and frames: the gateway has no tokenizer, and some models have no tokens."""
    return {
        "input_tokens": synthesis.chars,
        "output_tokens": synthesis.frames,
        "total_tokens": synthesis.chars + synthesis.frames,
        "input_token_details": {"text_tokens": synthesis.chars, "audio_tokens": 0},
    }


def describe_words(words: Iterable[Word]) -> list[dict[str, Any]]:
    return [vars(word) | {"start_s": round(word.start_s, 3), "end_s": round(word.end_s, 3)} for word in words]
