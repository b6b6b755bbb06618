"""A request's `instructions` and built-in voice, as the JSON caption that Ming was trained on."""

import json
from typing import Any

from legato.errors import InvalidRequestError

_STYLE, _VOICE, _BACKGROUND = "风格", "IP", "BGM"
_DEFAULTS: dict[str, Any] = {
    "序号": 1,
    "说话人": "speaker_1",
    **dict.fromkeys(("方言", _STYLE, "语速", "基频", "音量", "情感")),
    _BACKGROUND: dict.fromkeys(("Genre", "Mood", "Instrument", "Theme", "ENV", "SNR")),
    _VOICE: None,
}
_ORDER_WITH_BACKGROUND = (
    "序号",
    "说话人",
    _BACKGROUND,
    "情感",
    "方言",
    _STYLE,
    "语速",
    "基频",
    "音量",
    _VOICE,
)


def caption(instructions: str, voice_name: str) -> str | None:
    """`instructions` is a JSON object of the caption's fields, or else a description of the style."""
    fields = _fields(instructions.strip())
    if voice_name:
        fields.setdefault(_VOICE, voice_name)
    if not fields:
        return None
    item = _DEFAULTS | fields
    if item[_BACKGROUND].get("SNR") is not None:
        item = {key: item[key] for key in _ORDER_WITH_BACKGROUND}
    text = json.dumps({"audio_sequence": [item]}, ensure_ascii=False)
    return text.encode(errors="replace").decode()  # JSON can spell half a surrogate pair; a tokenizer cannot


def _fields(instructions: str) -> dict[str, Any]:
    if not instructions.startswith("{"):
        return {_STYLE: instructions} if instructions else {}
    try:
        fields: dict[str, Any] = json.loads(instructions)
    except (ValueError, RecursionError) as error:
        raise _refusal(f"start like a JSON object, but are not one: {error}") from error
    for key, value in fields.items():
        if key not in _DEFAULTS:
            raise _refusal(f"have no field {key!r}; choose from {', '.join(_DEFAULTS)}")
        if key == _BACKGROUND and not isinstance(value, dict):
            raise _refusal(f"need an object under {key}, with some of {', '.join(_DEFAULTS[key])}")
        if any(isinstance(part, dict | list) for part in (value.values() if key == _BACKGROUND else [value])):
            raise _refusal(f"need text or numbers under {key}")
    return fields


def _refusal(fault: str) -> InvalidRequestError:
    return InvalidRequestError(f"the instructions {fault}", param="instructions")
