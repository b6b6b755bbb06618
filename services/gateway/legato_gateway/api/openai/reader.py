"""Turns a client's fields into what the core needs, refusing by name what the model cannot honour."""

import re
from dataclasses import dataclass
from functools import partial
from itertools import chain, zip_longest

from legato.audio.encode import Encoder
from legato.audio.formats import Encoding, check_sample_rate
from legato.contract.capabilities import Capabilities
from legato.deploy.plan import Limits
from legato.errors import InvalidRequestError
from legato_gateway.api.catalog import OPENAI_MODELS, check_model
from legato_gateway.api.openai.fields import SpeechFields
from legato_gateway.api.openai.media import MediaReader
from legato_gateway.gateway import Gateway
from legato_gateway.request import Caller, Reference, SpeechOptions

OPENAI_SAMPLE_RATE = 24_000
_OPENAI_MODEL = re.compile(rf"(?:{'|'.join(OPENAI_MODELS)})(?:-\d[\d-]*)?", re.IGNORECASE)


@dataclass(frozen=True)
class SpeechSetup:
    """All that a request asks for but its text."""

    options: SpeechOptions
    encoding: Encoding
    sample_rate: int | None

    def encoder(self, source_rate: int) -> Encoder:
        return Encoder(self.encoding, source_rate, self.sample_rate)


def is_openai_model(name: str) -> bool:
    """With or without the date of a snapshot."""
    return _OPENAI_MODEL.fullmatch(name) is not None


class RequestReader:
    """Serves the HTTP routes and the WebSocket alike."""

    def __init__(self, gateway: Gateway, media: MediaReader) -> None:
        self.gateway = gateway
        self._media = media

    @property
    def limits(self) -> Limits:
        return self.gateway.plan.limits

    async def read(self, fields: SpeechFields, caller: Caller) -> SpeechSetup:
        self.gateway.keys.confirm(caller.identity)  # reading a clip may fetch a URL on the caller's behalf
        if not (as_openai := is_openai_model(fields.model)):
            check_model(fields.model, self.gateway.plan, "model")
        check_sample_rate(fields.sample_rate)
        has_own_voice = bool(fields.references or fields.ref_audio or fields.speaker_embedding)
        capabilities = self.gateway.capabilities_for(
            caller, fields.model, fields.voice, has_own_voice=has_own_voice
        )
        _refuse_unsupported(fields, capabilities)

        read_clip = partial(self._media.read, max_bytes=self.limits.max_reference_bytes)
        params = dict(fields.extra_params)
        references = [
            Reference(await read_clip(uri, "ref_audio"), transcript) for uri, transcript in _clips(fields)
        ]
        for role in capabilities.audio_params:
            if (uri := params.pop(role, None)) is not None:
                references.append(Reference(await read_clip(uri, role), role=role))
        options = SpeechOptions(
            model=fields.model,
            overflow=fields.overflow,
            voice=fields.voice,
            references=tuple(references),
            speaker_embedding=_embedding(fields.speaker_embedding, capabilities),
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
            language=fields.language,
            word_timestamps=fields.word_timestamps,
            reports_outcome=True,
            caller=caller,
        )
        # A client that names one of OpenAI's models counts on OpenAI's defaults.
        return SpeechSetup(
            options,
            encoding=fields.response_format or (Encoding.MP3 if as_openai else Encoding.WAV),
            sample_rate=fields.sample_rate or (OPENAI_SAMPLE_RATE if as_openai else None),
        )


def _clips(fields: SpeechFields) -> list[tuple[str, str]]:
    if fields.references and (fields.ref_audio or fields.ref_text):
        raise InvalidRequestError("send references, or ref_audio and ref_text, not both", param="references")
    if len(fields.ref_text) > len(fields.ref_audio):
        raise InvalidRequestError("each ref_text needs a ref_audio that it transcribes", param="ref_text")
    spelled_out = [(reference.audio_path, reference.text) for reference in fields.references]
    return spelled_out or list(zip_longest(fields.ref_audio, fields.ref_text, fillvalue=""))


def _embedding(vectors: list[list[float]], can: Capabilities) -> tuple[float, ...]:
    """The core takes the speakers' vectors end to end."""
    if len(vectors) > 1 and {len(vector) for vector in vectors} != {can.speaker_embedding_width}:
        width = can.speaker_embedding_width
        fault = f"needs {width} numbers in each vector of" if width else "does not take"
        raise InvalidRequestError(f"this model {fault} `speaker_embedding`", param="speaker_embedding")
    return tuple(chain.from_iterable(vectors))


def _refuse_unsupported(fields: SpeechFields, can: Capabilities) -> None:
    unsupported = {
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
