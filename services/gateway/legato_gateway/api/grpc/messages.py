"""Translates between the public protos and the core's own types."""

from collections.abc import Mapping
from functools import partial
from typing import Any, TypeVar

from google.protobuf import json_format
from google.protobuf.struct_pb2 import Struct

from legato.audio.encode import Encoder
from legato.audio.formats import Encoding, check_sample_rate
from legato.contract.capabilities import Capabilities
from legato.errors import InvalidRequestError
from legato.v1 import speech_pb2 as pb
from legato_gateway.api.data_uri import read_data_uri
from legato_gateway.api.delivery import Encoded, NewEncoder
from legato_gateway.gateway import SHARED, OfferedVoice, StoredVoice
from legato_gateway.request import Caller, Outcome, Reference, SpeechOptions, Split, Words

T = TypeVar("T")

_MAX_VALUES = 100_000
_WIRE_NAMES = {encoding: f"ENCODING_{encoding.name}" for encoding in Encoding}
_ENCODINGS = {pb.ENCODING_UNSPECIFIED: Encoding.PCM} | {
    pb.Encoding.Value(name): ours for ours, name in _WIRE_NAMES.items()
}
_SPLITS = {
    pb.SPLIT_UNSPECIFIED: Split.AUTO,
    pb.SPLIT_SENTENCE: Split.SENTENCE,
    pb.SPLIT_CLAUSE: Split.CLAUSE,
    pb.SPLIT_NONE: Split.NONE,
}
OUTCOMES = {
    Outcome.COMPLETE: pb.OUTCOME_COMPLETE,
    Outcome.CAPPED: pb.OUTCOME_CAPPED,
    Outcome.CANCELLED: pb.OUTCOME_CANCELLED,
}


def read_options(options: pb.SpeechOptions, capabilities: Capabilities, caller: Caller) -> SpeechOptions:
    _check_counts(options)
    params = _read_struct(options.extra_params)
    references = [Reference(reference.audio, reference.transcript) for reference in options.references]
    for role in capabilities.audio_params:
        if (uri := params.pop(role, None)) is not None:
            references.append(Reference(read_data_uri(uri, role), role=role))
    has = options.HasField
    return SpeechOptions(
        model=options.model,
        overflow=options.overflow or not has("overflow"),
        voice=options.voice,
        references=tuple(references),
        speaker_embedding=tuple(options.speaker_embedding),
        instructions=options.instructions,
        speed=options.speed if has("speed") else 1.0,
        seed=options.seed if has("seed") else None,
        max_new_tokens=options.max_new_tokens if has("max_new_tokens") else None,
        initial_chunk_frames=options.initial_chunk_frames if has("initial_chunk_frames") else None,
        extra_params=params,
        split=_read_enum(_SPLITS, options.split, "split"),
        normalize=not options.verbatim,
        whole_file=options.whole_file,
        startup_buffer_s=options.startup_buffer_s,
        first_audio_budget_s=options.first_audio_budget_s if has("first_audio_budget_s") else None,
        language=options.language,
        word_timestamps=options.word_timestamps,
        reports_outcome=True,
        caller=caller,
    )


def read_format(wanted: pb.AudioFormat) -> NewEncoder:
    check_sample_rate(wanted.sample_rate or None)
    return partial(Encoder, _read_enum(_ENCODINGS, wanted.encoding, "format"), sample_rate=wanted.sample_rate)


def write_audio(piece: Encoded, encoder: Encoder) -> pb.Audio:
    return pb.Audio(
        data=piece.data,
        format=pb.AudioFormat(encoding=_WIRE_NAMES[encoder.encoding], sample_rate=encoder.sample_rate),
        sample_offset=piece.sample_offset,
        segment=piece.segment,
    )


def write_words(event: Words) -> pb.Words:
    return pb.Words(words=[pb.Word(**vars(word)) for word in event.words])


def write_voice(voice: StoredVoice, cloner: OfferedVoice | None) -> pb.Voice:
    return pb.Voice(
        model=cloner.model if cloner else "",
        name=voice.name,
        transcript=voice.transcript,
        description=voice.description,
        created_at=voice.created_at,
        duration_s=voice.duration_s,
        shared=voice.owner == SHARED,
    )


def _check_counts(options: pb.SpeechOptions) -> None:
    """A message has room for millions of values, and turning them into objects would stall every stream."""
    params = options.extra_params
    counts = {
        "speaker_embedding": len(options.speaker_embedding),
        "references": len(options.references),
        "extra_params": len(params.fields),
    }
    if counts["extra_params"] <= _MAX_VALUES:  # what is nested takes a byte or more for each value
        nested = (value for value in params.fields.values() if not value.HasField("string_value"))
        counts["extra_params"] += sum(value.ByteSize() for value in nested)
    for param, count in counts.items():
        if count > _MAX_VALUES:
            raise InvalidRequestError(f"{param} holds too many values", param=param)


def _read_enum(known: Mapping[Any, T], value: int, param: str) -> T:
    if value not in known:
        raise InvalidRequestError(
            f"{param} has the value {value}, which this server does not know", param=param
        )
    return known[value]


def _read_struct(struct: Struct) -> dict[str, Any]:
    try:
        return json_format.MessageToDict(struct)
    except (json_format.Error, ValueError) as error:
        raise InvalidRequestError(f"extra_params is not valid JSON: {error}", param="extra_params") from None
