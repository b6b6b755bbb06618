"""Conversions between the model contract's types and the messages of `stages.proto`."""

import dataclasses
import json
import math
from collections.abc import Mapping
from typing import Any, TypeVar, get_args, get_type_hints

import numpy as np
from google.protobuf.message import Message
from numpy.typing import NDArray

from legato.contract.frames import Frames, FrameSpec
from legato.contract.settings import StageSettings
from legato.contract.voices import Arrays
from legato.errors import InvalidRequestError, LegatoError, SynthesisError
from legato.streaming.costs import Costs
from legato.streaming.forecast import Demand, Neighbour
from legato.transport.rpc import ERROR_KINDS
from legato.v1 import stages_pb2 as pb

Record = TypeVar("Record")

_DTYPES = {"bool", "uint8", "int16", "int32", "int64", "float16", "float32", "float64"}
_ERRORS = {kind.__name__: kind for kind in ERROR_KINDS}
_JSON_FIELDS = ("sampling", "options", "engine_args")


def pack_tensor(array: NDArray[Any]) -> pb.Tensor:
    data = array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes()
    return pb.Tensor(dtype=array.dtype.name, shape=array.shape, data=data)


def unpack_tensor(tensor: pb.Tensor) -> NDArray[Any]:
    if tensor.dtype not in _DTYPES:
        raise InvalidRequestError(f"a tensor cannot have the type '{tensor.dtype}'")
    try:
        # Copied, so that it is aligned and writable, as torch wants.
        flat = np.frombuffer(tensor.data, np.dtype(tensor.dtype).newbyteorder("<"))
        return flat.reshape(tuple(tensor.shape)).copy()
    except ValueError as error:
        raise InvalidRequestError(f"a tensor's bytes do not fit its shape: {error}") from error


def pack_frames(frames: Frames) -> pb.Frames:
    return pb.Frames(
        tokens=pack_tensor(frames.tokens) if frames.tokens.size else None,
        latents=pack_tensor(frames.latents) if frames.latents.size else None,
    )


def unpack_frames(message: pb.Frames, spec: FrameSpec) -> Frames:
    """Checks all that a model takes on trust."""
    tokens = unpack_tensor(message.tokens) if message.HasField("tokens") else None
    latents = unpack_tensor(message.latents) if message.HasField("latents") else None
    rows = next((len(part) for part in (tokens, latents) if part is not None and part.ndim), 0)
    if rows == 0 and tokens is None and latents is None:
        return spec.no_frames()
    frames = Frames(
        _checked("tokens", tokens, np.int32, (rows, spec.token_width)),
        _checked("latents", latents, np.float32, (rows, spec.latent_width)),
    )
    if frames.tokens.size and not 0 <= frames.tokens.min() <= frames.tokens.max() < (
        spec.vocab_size or math.inf
    ):
        raise InvalidRequestError("the frames hold a token that the model does not have")
    if not np.isfinite(frames.latents).all():
        raise InvalidRequestError("the frames hold a latent that is not finite")
    return frames


def _checked(name: str, part: NDArray[Any] | None, dtype: type, shape: tuple[int, int]) -> NDArray[Any]:
    if part is None and shape[1] == 0:
        return np.empty(shape, dtype)
    if part is None or part.dtype != dtype or part.shape != shape:
        raise InvalidRequestError(f"the frames' {name} must be {np.dtype(dtype).name} {list(shape)}")
    return part


def pack_arrays(arrays: Arrays) -> pb.Conditioning:
    return pb.Conditioning(arrays={name: pack_tensor(array) for name, array in arrays.items()})


def unpack_arrays(message: pb.Conditioning) -> Arrays:
    return {name: unpack_tensor(tensor) for name, tensor in message.arrays.items()}


def pack_settings(settings: StageSettings) -> pb.StageSettings:
    fields = dataclasses.asdict(settings)
    maps = {f"{name}_json": json.dumps(fields.pop(name), sort_keys=True) for name in _JSON_FIELDS}
    return pb.StageSettings(**fields, **maps)  # type: ignore[arg-type]


def unpack_settings(message: pb.StageSettings) -> StageSettings:
    fields = {name: value for name, value in _fields(message).items() if value is not None}
    maps = {name: unpack_json(fields.pop(f"{name}_json")) for name in _JSON_FIELDS}
    return StageSettings(**{**fields, **maps, "env": dict(message.env)})


def pack_costs(costs: Costs) -> pb.Costs:
    return pb.Costs(**{name: getattr(costs, name) for name in pb.Costs.DESCRIPTOR.fields_by_name})


def unpack_costs(message: pb.Costs) -> Costs:
    fields = _fields(message)
    if not all(value >= 0 for value in fields.values()) or not message.quantum_s:
        raise InvalidRequestError("costs cannot be negative, and a step must make some audio")
    return Costs(**fields)


def pack_neighbour(neighbour: Neighbour | None) -> pb.Neighbour:
    if neighbour is None:
        return pb.Neighbour()
    return pb.Neighbour(costs=pack_costs(neighbour.costs), busy=neighbour.busy, pressed=neighbour.pressed)


def unpack_neighbour(message: pb.Neighbour) -> Neighbour | None:
    if not message.HasField("costs"):
        return None
    if not 0 <= message.busy <= 1:
        raise InvalidRequestError("a share must be from 0 to 1")
    return Neighbour(unpack_costs(message.costs), message.busy, message.pressed)


def pack_error(error: LegatoError) -> pb.Failure:
    return pb.Failure(
        kind=next((name for name, kind in _ERRORS.items() if isinstance(error, kind)), None),
        message=error.message.encode(errors="replace").decode(),  # protobuf refuses lone surrogates
        param=error.param,
        retry_after_s=error.retry_after_s,
    )


def unpack_error(failure: pb.Failure) -> LegatoError:
    fields = _fields(failure)
    return _ERRORS.get(fields.pop("kind"), SynthesisError)(**fields)


def pack_demand(demand: Demand, now: float) -> pb.Demand:
    audio_s, share, dry_at, prefill_s, rate, weight, *_ = demand
    return pb.Demand(
        audio_s=audio_s,
        share_after=share,
        slack_s=dry_at - now,
        prefill_s=prefill_s,
        playback_rate=rate,
        weight=weight,
    )


def unpack_demand(message: pb.Demand, now: float) -> Demand:
    return Demand(
        message.audio_s,
        message.share_after,
        now + message.slack_s,
        message.prefill_s,
        message.playback_rate,
        message.weight,
    )


def unpack_json(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError(f"a field holds bad JSON: {error}") from error
    if not isinstance(value, dict):
        raise InvalidRequestError("a field holds JSON that is not an object")
    return value


def unpack_record(message: Message, kind: type[Record]) -> Record:
    """For a message that mirrors a dataclass field by field."""
    fields, hints = _fields(message), get_type_hints(kind)
    for name, hint in hints.items():
        if dataclasses.is_dataclass(hint):
            fields[name] = unpack_record(getattr(message, name), hint)  # type: ignore[arg-type]
        elif (items := get_args(hint)) and dataclasses.is_dataclass(items[0]):
            fields[name] = tuple(unpack_record(item, items[0]) for item in fields[name])  # type: ignore[arg-type]
    return kind(**fields)


def _fields(message: Message) -> dict[str, Any]:
    fields: dict[str, Any] = {}
    for field in message.DESCRIPTOR.fields:
        value = getattr(message, field.name)
        if field.has_presence and not message.HasField(field.name):
            value = None
        if not isinstance(value, str | int | float | Message | None):
            value = dict(value) if isinstance(value, Mapping) else tuple(value)
        fields[field.name] = value
    return fields
