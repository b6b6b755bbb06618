"""Turns the SDK's arguments into protobuf messages, and names the argument that does not fit."""

import base64
import difflib
import mimetypes
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, TypedDict, get_args

from legato.client.values import AudioFile, Format, Reference
from legato.errors import InvalidRequestError
from legato.transport.rpc import MAX_MESSAGE_BYTES
from legato.v1 import speech_pb2 as pb

ENCODINGS: dict[Format, int] = {
    name: pb.Encoding.Value(f"ENCODING_{name.upper()}") for name in get_args(Format)
}
_SPLITS = {
    "auto": pb.SPLIT_UNSPECIFIED,
    "sentence": pb.SPLIT_SENTENCE,
    "clause": pb.SPLIT_CLAUSE,
    "none": pb.SPLIT_NONE,
}


class Options(TypedDict, total=False):
    """The keyword arguments of `synthesize`, `live` and `save`. `None` means the default."""

    model: str | None
    """One of the server's models. By default the voice chooses."""
    overflow: bool | None
    """False: be refused rather than spoken by the server's overflow model."""
    voice: str | None
    """A built-in or stored voice."""
    ref_audio: AudioFile | None
    """A clip to clone, which wins over `voice`."""
    ref_text: str | None
    """What is said in `ref_audio`."""
    references: Sequence[Reference] | None
    """Several clips make a dialogue, on models that can."""
    speaker_embedding: Sequence[float] | None
    instructions: str | None
    speed: float | None
    """0.25 to 4."""
    seed: int | None
    """One request and one seed give one audio."""
    format: Format | None
    sample_rate: int | None
    max_new_tokens: int | None
    """A cap on the frames of each segment."""
    extra_params: Mapping[str, Any] | None
    """The model's own fields. Give audio as bytes or as a `pathlib.Path`."""
    split: Literal["auto", "sentence", "clause", "none"] | None
    verbatim: bool | None
    """Skip the clean-up of markdown, links, emoji, money, dates and the like."""
    whole_file: bool | None
    """An offline request: it has low priority, and is queued instead of refused."""
    startup_buffer_s: float | None
    """How long the player waits after the first audio before it starts."""
    first_audio_budget_s: float | None
    """Be refused rather than have load delay the start by more than this."""
    initial_chunk_frames: int | None
    language: str | None
    """The language that the text is read in, such as `de` or `pt-BR`."""
    word_timestamps: bool | None
    """Fills the stream's `words`, which `heard_text` needs."""
    timeout_s: float | None
    """A deadline for the whole stream."""


def options_message(options: Options) -> pb.SpeechOptions:
    _reject_unknown(options)
    if options.get("ref_text") and options.get("ref_audio") is None:
        raise InvalidRequestError(
            "ref_text is the transcript of ref_audio, which is missing", param="ref_text"
        )
    message = pb.SpeechOptions()
    for name, value in options.items():
        if value is not None:
            with _blaming(name):
                message.MergeFrom(pb.SpeechOptions(**_fields(name, value, options)))
    return message


def whole_request(text: str, options: Options) -> pb.SynthesizeRequest:
    message = options_message(options)
    with _blaming("text"):
        return pb.SynthesizeRequest(text=text, options=message)


def text_request(text: str) -> pb.SynthesizeLiveRequest:
    if not isinstance(text, str):
        raise TypeError(f"text must be a str, not {type(text).__name__}")
    with _blaming("text"):
        return pb.SynthesizeLiveRequest(text=text)


def add_voice_request(name: str, reference: Reference, **fields: Any) -> pb.AddVoiceRequest:
    with _blaming("voice"):
        return pb.AddVoiceRequest(name=name, reference=_reference(reference, "audio"), **fields)


def info_request(model: str | None) -> pb.GetInfoRequest:
    with _blaming("model"):
        return pb.GetInfoRequest(model=model)


def delete_voice_request(name: str) -> pb.DeleteVoiceRequest:
    with _blaming("name"):
        return pb.DeleteVoiceRequest(name=name)


def read_audio(audio: AudioFile, param: str) -> bytes:
    if isinstance(audio, bytes):
        return audio
    try:
        with Path(audio).open("rb") as file:
            data = file.read(MAX_MESSAGE_BYTES + 1)
    except OSError as error:
        raise InvalidRequestError(f"cannot read {audio}: {error.strerror}", param=param) from error
    if not data:
        raise InvalidRequestError(f"{audio} is empty", param=param)
    if len(data) > MAX_MESSAGE_BYTES:
        raise InvalidRequestError(f"{audio} is larger than {MAX_MESSAGE_BYTES >> 20} MiB", param=param)
    return data


def data_uri(audio: AudioFile, param: str) -> str:
    mime_type = None if isinstance(audio, bytes) else mimetypes.guess_type(audio)[0]
    return f"data:{mime_type or 'audio/wav'};base64,{base64.b64encode(read_audio(audio, param)).decode()}"


def _reject_unknown(options: Options) -> None:
    for name in options.keys() - Options.__optional_keys__:
        close = difflib.get_close_matches(name, Options.__optional_keys__, n=1)
        raise TypeError(f"unknown option '{name}'" + (f"; did you mean '{close[0]}'?" if close else ""))


@contextmanager
def _blaming(param: str) -> Iterator[None]:
    try:
        yield
    except (TypeError, ValueError, OverflowError) as error:  # protobuf's word for a value that does not fit
        raise InvalidRequestError(f"bad {param}: {error}", param=param) from error


def _fields(name: str, value: Any, options: Options) -> dict[str, Any]:
    """The fields of `SpeechOptions` that one option sets."""
    match name:
        case "ref_audio":
            return {"references": [_reference(Reference(value, options.get("ref_text") or ""), name)]}
        case "references":
            return {"references": [_reference(reference, name) for reference in value]}
        case "format":
            return {"format": pb.AudioFormat(encoding=_choose(value, ENCODINGS))}
        case "sample_rate":
            return {"format": pb.AudioFormat(sample_rate=value)}
        case "split":
            return {"split": _choose(value, _SPLITS)}
        case "extra_params":
            return {"extra_params": {key: _extra_param(item, key) for key, item in dict(value).items()}}
        case "ref_text" | "timeout_s":
            return {}
    return {name: value}


def _choose(value: str, choices: Mapping[Any, Any]) -> Any:
    if value not in choices:
        raise ValueError(f"'{value}' is not one of {', '.join(choices)}")
    return choices[value]


def _reference(reference: Reference, param: str) -> pb.Reference:
    if not isinstance(reference, Reference):
        raise TypeError(f"expected a legato.Reference, not {type(reference).__name__}")
    return pb.Reference(audio=read_audio(reference.audio, param), transcript=reference.transcript)


def _extra_param(value: Any, key: str) -> Any:
    return data_uri(value, key) if isinstance(value, bytes | os.PathLike) else value
