"""Reads the JSON that clients send, without holding up the other clients of this process."""

import asyncio
import json
import json.scanner
from functools import partial
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from legato.deploy.plan import Limits
from legato.errors import InvalidRequestError

_INLINE_CHARS = 64 << 10
_SLICE_CHARS = 1 << 20
_MAX_VALUES = 100_000
_MAX_FIELDS = 1000
_MAX_NUMBER_CHARS = 100
_MAX_ID_CHARS = 256
_JSON_BYTES_PER_CHAR = 12  # an escaped surrogate pair


class TooLargeError(InvalidRequestError):
    http_status = 413


def max_text_bytes(limits: Limits) -> int:
    """Room for the longest text, however it is escaped, and for the fields beside it."""
    return _JSON_BYTES_PER_CHAR * limits.max_text_chars + (64 << 10)


class Message(BaseModel):
    """Unknown fields are ignored, and a null is the same as no field."""

    model_config = ConfigDict(allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _tidy(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        if len(data) > _MAX_FIELDS:
            raise ValueError(f"an object has over {_MAX_FIELDS:,} fields")
        return {key: _whole_characters(value) for key, value in data.items() if value is not None}


def _whole_characters(value: Any) -> Any:
    """JavaScript that cuts a string inside an emoji leaves half of a surrogate pair."""
    if isinstance(value, str) and not value.isascii():
        return value.encode(errors="ignore").decode()
    if isinstance(value, list) and 0 < len(value) <= _MAX_FIELDS:
        return [_whole_characters(item) if isinstance(item, str) else item for item in value]
    return value


M = TypeVar("M", bound=Message)


def parse(kind: type[M], fields: dict[str, Any]) -> M:
    try:
        return kind.model_validate(fields)
    except ValidationError as error:
        fault = error.errors(include_input=False)[0]
        place = ".".join(map(str, fault["loc"])) or "the request"
        param = str(fault["loc"][0]) if fault["loc"] else None
        # pydantic calls any value "Input", which here is the name of a field.
        reason = fault["msg"].removeprefix("Input ")
        raise InvalidRequestError(f"{place}: {reason}", param=param) from None


def read_context_id(message: dict[str, Any], default: str) -> str:
    if (context_id := message.get("context_id")) is None:
        return default
    if not isinstance(context_id, str) or len(context_id) > _MAX_ID_CHARS:
        raise InvalidRequestError(
            f"context_id must be a string of at most {_MAX_ID_CHARS} characters", param="context_id"
        )
    return context_id


async def read_object(data: bytes | str, limits: Limits) -> dict[str, Any]:
    if len(data) <= _INLINE_CHARS:
        return _load(data)
    await asyncio.to_thread(_check_values, data, _MAX_VALUES + limits.max_text_chars)
    return await asyncio.to_thread(_load, data, _YieldingDecoder)


def _check_values(data: bytes | str, most: int) -> None:
    """Building values is what takes time, and holds the interpreter. Each needs one of these marks."""
    marks: tuple[Any, ...] = (b",", b"[", b"{") if isinstance(data, bytes) else (",", "[", "{")
    count = 0
    for at in range(0, len(data), _SLICE_CHARS):
        count += sum(data.count(mark, at, at + _SLICE_CHARS) for mark in marks)
        if count > most:
            raise TooLargeError(f"the JSON holds over {_MAX_VALUES:,} values")


class _YieldingDecoder(json.JSONDecoder):
    """Scans in Python, so that the event loop's thread can run between values, as it cannot with C's."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.scan_once = json.scanner.py_make_scanner(self)  # type: ignore[attr-defined]


def _load(data: bytes | str, decoder: type[json.JSONDecoder] | None = None) -> dict[str, Any]:
    try:
        fields = json.loads(
            data, cls=decoder, parse_int=partial(_number, int), parse_float=partial(_number, float)
        )
    except (ValueError, RecursionError) as error:
        raise InvalidRequestError(f"Invalid JSON: {error}") from None
    if not isinstance(fields, dict):
        raise InvalidRequestError("the JSON must be an object")
    return fields


def _number(kind: type[int] | type[float], digits: str) -> float:
    """A long one is slow to read."""
    if len(digits) > _MAX_NUMBER_CHARS:
        raise ValueError(f"a number has over {_MAX_NUMBER_CHARS} digits")
    return kind(digits)
