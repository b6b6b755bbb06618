"""Turns a client's fields into what the core needs, refusing by name what the model cannot honour."""

import re
from dataclasses import dataclass
from itertools import zip_longest

from legato.audio.encode import Encoder
from legato.audio.formats import Encoding, check_sample_rate
from legato.contract.capabilities import Capabilities
from legato.deploy.plan import Plan
from legato.errors import InvalidRequestError, NotFoundError
from legato_gateway.doors.openai.fields import SpeechFields
from legato_gateway.doors.openai.media import MediaReader
from legato_gateway.request import Reference, SpeechOptions
from legato_gateway.stream.core import Gateway

OPENAI_MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")
OPENAI_SAMPLE_RATE = 24_000
_OPENAI_MODEL = re.compile(rf"(?:{'|'.join(OPENAI_MODELS)})(?:-\d[\d-]*)?")
_LANGUAGE_CODES = {
    **{"chinese": "zh", "english": "en", "french": "fr", "german": "de", "italian": "it", "japanese": "ja"},
    **{"korean": "ko", "portuguese": "pt", "russian": "ru", "spanish": "es"},
}


@dataclass(frozen=True)
class Order:
    options: SpeechOptions
    encoding: Encoding
    model_rate: int
    sample_rate: int | None

    def encoder(self) -> Encoder:
        return Encoder(self.encoding, self.model_rate, self.sample_rate)


def model_names(plan: Plan) -> list[str]:
    return list(dict.fromkeys((plan.model, plan.pipeline, *plan.model_aliases, *OPENAI_MODELS)))


class Desk:
    """Takes orders for the HTTP routes and the WebSocket alike."""

    def __init__(self, gateway: Gateway, media: MediaReader) -> None:
        self.gateway = gateway
        self.limits = gateway.plan.limits
        self._media = media

    async def take(self, fields: SpeechFields) -> Order:
        as_openai = _OPENAI_MODEL.fullmatch(fields.model) is not None
        names = model_names(self.gateway.plan)
        if fields.model and not as_openai and fields.model.lower() not in map(str.lower, names):
            raise NotFoundError(
                f"the model {fields.model[:100]!r} is not served here; use one of {', '.join(names)}",
                param="model",
            )
        check_sample_rate(fields.sample_rate)
        model = self.gateway.model
        _refuse_unsupported(fields, model.capabilities)

        params = dict(fields.extra_params)
        references = [
            Reference(await self._media.read(uri, "ref_audio"), transcript)
            for uri, transcript in _clips(fields)
        ]
        for role in model.capabilities.audio_params:
            if (uri := params.pop(role, None)) is not None:
                references.append(Reference(await self._media.read(uri, role), role=role))
        options = SpeechOptions(
            voice=fields.voice,
            references=tuple(references),
            speaker_embedding=tuple(fields.speaker_embedding),
            instructions=fields.instructions,
            speed=fields.speed,
            seed=fields.seed,
            max_new_tokens=fields.max_new_tokens,
            initial_chunk_frames=fields.initial_codec_chunk_frames or None,
            extra_params=params,
            split=fields.split_granularity,
            normalize=not fields.verbatim,
            startup_buffer_s=fields.startup_buffer_s,
            first_audio_budget_s=fields.first_audio_budget_s,
        )
        # A client that names one of OpenAI's models counts on OpenAI's defaults.
        return Order(
            options,
            encoding=fields.response_format or (Encoding.MP3 if as_openai else Encoding.WAV),
            model_rate=model.spec.sample_rate,
            sample_rate=fields.sample_rate or (OPENAI_SAMPLE_RATE if as_openai else None),
        )


def _clips(fields: SpeechFields) -> list[tuple[str, str]]:
    if fields.references and (fields.ref_audio or fields.ref_text):
        raise InvalidRequestError("send references, or ref_audio and ref_text, not both", param="references")
    if len(fields.ref_text) > len(fields.ref_audio):
        raise InvalidRequestError("each ref_text needs a ref_audio that it transcribes", param="ref_text")
    spelled_out = [(reference.audio_path, reference.text) for reference in fields.references]
    return spelled_out or list(zip_longest(fields.ref_audio, fields.ref_text, fillvalue=""))


def _refuse_unsupported(fields: SpeechFields, can: Capabilities) -> None:
    unsupported = {
        "word_timestamps": fields.word_timestamps,
        "x_vector_only_mode": fields.x_vector_only_mode,
        "non_streaming_mode": fields.non_streaming_mode,
        "ref_audio_2": fields.ref_audio_2,
        "ambient_sound": fields.ambient_sound,
        "duration_seconds": fields.duration_seconds,
    }
    for param, is_set in unsupported.items():
        if is_set:
            raise InvalidRequestError(f"this model does not support {param}", param=param)
    if not {"Base": can.max_speaker_clips, "VoiceDesign": can.instructions}.get(fields.task_type or "", True):
        raise InvalidRequestError(
            f"this model does not support task_type {fields.task_type}", param="task_type"
        )
    if can.language and _language_code(fields.language) not in ("", "auto", _language_code(can.language)):
        raise InvalidRequestError(f"this model's only language is {can.language!r}", param="language")


def _language_code(language: str) -> str:
    return _LANGUAGE_CODES.get(language.lower()) or re.split("[-_]", language.lower())[0]
