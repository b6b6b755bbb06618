"""What each HTTP route takes and gives. Its input is described by the very class that parses it.

A reply's JSON is written as its shape: a type, `[item]`, a tuple of alternatives, or an object whose optional
fields end in `?`. tests/api/test_openapi.py holds the routes and their replies to this table.
"""

from typing import Any, Literal, NamedTuple

from legato_gateway.api.cartesia import fields as cartesia
from legato_gateway.api.deepgram import fields as deepgram
from legato_gateway.api.elevenlabs import fields as elevenlabs
from legato_gateway.api.json_input import Message
from legato_gateway.api.openai import fields as openai
from legato_gateway.api.openai.voice_routes import VoiceUpload

JSON = "application/json"


class Operation(NamedTuple):
    """One method on one path."""

    summary: str
    replies: dict[str, Any]
    """The shape for each media type, or None where it is not one JSON value."""
    body: type[Message] | None = None
    query: type[Message] | str | None = None
    """A class, or the name of the query's one string."""
    file: str = ""
    """With this, the body is a form that has a recording in this field."""
    error: Any = None
    """If its errors do not have their vendor's usual shape."""


_Object = dict[str, Any]
_AUDIO: _Object = {"audio/*": None}
_EVENTS: _Object = {"text/event-stream": None}

_ERROR = {"error": {"message": str, "type": str, "param": str | None, "code": int}}
_SPEECH = Operation("Speak a text", _AUDIO | _EVENTS, openai.SpeechRequest)
_TOKENS = dict.fromkeys(("input_tokens", "output_tokens", "total_tokens"), int)
_WORD = {"text": str, "start_s": float, "end_s": float, "text_start": int, "text_end": int, "estimated": bool}
_SPOKEN = {
    "index": int,
    "status": Literal["success"],
    "audio_data": str,
    "media_type": str,
    "sample_rate": int,
}
_SPOKEN |= {"model": str, "outcome": Literal["complete", "capped"], "dropped_chars?": int, "words?": [_WORD]}
_SPOKEN |= {"usage": _TOKENS | {"input_token_details": {"text_tokens": int, "audio_tokens": int}}}
_FAILED = {"index": int, "status": Literal["error"], "error": str, "code": int}
_BATCH = {"id": str, "total": int, "succeeded": int, "failed": int, "results": [(_SPOKEN, _FAILED)]}
_STORED: _Object = {"name": str, "shared": bool, "created_at": int, "file_size": int, "mime_type": str}
_STORED |= {"embedding_source": Literal["direct", "audio"], "embedding_dim": int | None}
_STORED |= {"consent?": str, "ref_text?": str, "speaker_description?": str}
_VOICES = {"voices": [str], "uploaded_voices": [_STORED], "key": str | None, "admin": bool}
_VOICES |= {"languages": dict[str, str], "models": dict[str, str]}
_ADDED = {
    "success": bool,
    "voice": _STORED,
    "id": str,
    "name": str,
    "created_at": int,
    "object": str,
    "type": str,
}
_ABILITIES = {"can_clone": bool, "needs_reference": bool, "takes_instructions": bool}
_MODEL: _Object = {"id": str, "object": str, "created": int, "owned_by": str, "root": str, "name": str}
_MODEL |= {"capabilities": (_ABILITIES | {"extra_params": [str], "audio_params": [str]}, None)}
_MODELS = {"object": str, "data": [_MODEL]}
_FOR_OPEN_WEBUI = {
    "POST {}/audio/speech": _SPEECH,
    "GET {}/models": Operation("List the models", {JSON: _MODELS}),
    "GET {}/audio/models": Operation("List the models' names", {JSON: {"models": [{"id": str}]}}),
    "GET {}/audio/voices": Operation("List the voices", {JSON: {"voices": [{"id": str, "name": str}]}}),
}

_CARTESIA_VOICE: _Object = dict.fromkeys(
    ("id", "name", "description", "language", "created_at", "tagline"), str
)
_CARTESIA_VOICE |= {
    "is_owner": bool,
    "access": Literal["private", "public"],
    "visibility": str,
    "locales": [str],
}

_ELEVENLABS_ERROR = {"detail": ({"status": str, "message": str}, [{"loc": [str], "msg": str, "type": str}])}
_TIMES = {
    "characters": [str],
    "character_start_times_seconds": [float],
    "character_end_times_seconds": [float],
}
_TIMED = {"audio_base64": str, "alignment": (_TIMES, None), "normalized_alignment": (_TIMES, None)}
_ELEVENLABS_VOICE = {
    "voice_id": str,
    "name": str,
    "category": Literal["cloned", "premade"],
    "description": str,
}
_ELEVENLABS_VOICE |= {"labels": dict[str, str], "is_owner": bool, "created_at_unix": int | None}
_ELEVENLABS_VOICES = {
    "voices": [_ELEVENLABS_VOICE],
    "has_more": bool,
    "total_count": int,
    "next_page_token": None,
}
_ELEVENLABS_MODEL = {"model_id": str, "name": str, "can_do_text_to_speech": bool}
_ELEVENLABS_MODEL |= {"maximum_text_length_per_request": int}

_DEEPGRAM_ERROR = {"err_code": str, "err_msg": str, "request_id": str}

OPERATIONS: dict[str, tuple[Any, dict[str, Operation]]] = {
    "OpenAI": (
        _ERROR,
        {
            "POST /v1/audio/speech": _SPEECH,
            "POST /v1/audio/speech/batch": Operation(
                "Speak several texts, each with the fields of /v1/audio/speech",
                {JSON: _BATCH},
                openai.BatchRequest,
            ),
            "GET /v1/audio/voices": Operation("List the voices", {JSON: _VOICES}, query="model"),
            "POST /v1/audio/voices": Operation(
                "Store a voice", {JSON: _ADDED}, VoiceUpload, file="audio_sample"
            ),
            "DELETE /v1/audio/voices/{name}": Operation(
                "Delete a voice", {JSON: {"success": bool, "message": str}}
            ),
            "GET /v1/models": Operation(
                "List the models: as ElevenLabs does, if the key is in xi-api-key",
                {JSON: (_MODELS, [_ELEVENLABS_MODEL])},
                error=(_ERROR, _ELEVENLABS_ERROR),
            ),
            "GET /v1/models/{name}": Operation("Describe a model", {JSON: _MODEL}),
        },
    ),
    "Open WebUI": (
        _ERROR,
        {
            "GET /openwebui/base-path": Operation(
                "Get a path whose code lists this key's voices", {JSON: {"base_path": str}}
            ),
            **{
                route.format(base): operation
                for base in ("/openwebui/v1", "/openwebui/{code}/v1")
                for route, operation in _FOR_OPEN_WEBUI.items()
            },
        },
    ),
    "Cartesia": (
        _ERROR,
        {
            "POST /tts/bytes": Operation("Speak a text", _AUDIO, cartesia.GenerationRequest),
            "POST /tts/sse": Operation("Speak a text as events", _EVENTS, cartesia.GenerationRequest),
            "GET /voices": Operation(
                "List the voices",
                {JSON: {"data": [_CARTESIA_VOICE], "has_more": bool, "next_page": None}},
                query=cartesia.VoiceQuery,
            ),
            "GET /voices/{name}": Operation("Describe a voice", {JSON: _CARTESIA_VOICE}),
            "POST /voices/clone": Operation(
                "Store a voice", {JSON: _CARTESIA_VOICE | {"user_id": str}}, cartesia.Clone, file="clip"
            ),
            "DELETE /voices/{name}": Operation("Delete a voice", {}),
            "POST /access-token": Operation(
                "Get a token for a web page", {JSON: {"token": str}}, cartesia.TokenRequest
            ),
        },
    ),
    "ElevenLabs": (
        _ELEVENLABS_ERROR,
        {
            **{
                f"POST /v1/text-to-speech/{{voice_id}}{end}": Operation(
                    summary, replies, elevenlabs.SpeechRequest, elevenlabs.FormatQuery
                )
                for end, summary, replies in [
                    ("", "Speak a text", _AUDIO),
                    ("/stream", "Speak a text as it is made", _AUDIO),
                    ("/with-timestamps", "Speak a text, with each character's times", {JSON: _TIMED}),
                    (
                        "/stream/with-timestamps",
                        "Stream what /with-timestamps gives, one object a line",
                        {JSON: None},
                    ),
                ]
            },
            **{
                f"GET /v{n}/voices": Operation("List the voices", {JSON: _ELEVENLABS_VOICES}, query="search")
                for n in (1, 2)
            },
            "GET /v1/voices/{voice_id}": Operation("Describe a voice", {JSON: _ELEVENLABS_VOICE}),
            "POST /v1/voices/add": Operation(
                "Store a voice",
                {JSON: {"voice_id": str, "requires_verification": bool}},
                elevenlabs.VoiceUpload,
                file="files",
            ),
            "DELETE /v1/voices/{voice_id}": Operation("Delete a voice", {JSON: {"status": str}}),
        },
    ),
    "Deepgram": (
        _DEEPGRAM_ERROR,
        {
            "POST /v1/speak": Operation("Speak a text", _AUDIO, deepgram.SpeakRequest, deepgram.SpeakQuery),
        },
    ),
    "Legato": (
        _ERROR,
        {
            "GET /": Operation(
                "The playground, or a status", {"text/html": None, JSON: {"ok": bool, "version": str}}
            ),
            "GET /health": Operation(
                "Whether a model can speak, or with all=true every model and voice",
                {JSON: {"status": str, "pending?": dict[str, str]}},
                query="all",
            ),
            "GET /metrics": Operation("Prometheus's metrics", {"text/plain": None}),
            "GET /openapi.json": Operation("This document", {JSON: dict[str, Any]}),
        },
    ),
}
"""For each vendor, the shape of its errors, and its operations."""
