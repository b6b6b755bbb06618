"""Legato: streaming text-to-speech. These names, and the stubs in `legato.v1`, are all that is public."""

from legato.client.aio import AsyncAudioStream, AsyncClient, AsyncLiveStream
from legato.client.requests import Options
from legato.client.sync import AudioStream, Client, LiveStream
from legato.client.values import Chunk, Info, Outcome, Reference, Result, Voice, Word
from legato.errors import (
    AlreadyExistsError,
    AuthenticationError,
    ConfigurationError,
    InvalidRequestError,
    LegatoError,
    NotFoundError,
    OverloadedError,
    PermissionDeniedError,
    SynthesisError,
    TimedOutError,
    UnavailableError,
)

__all__ = [
    "AlreadyExistsError",
    "AsyncAudioStream",
    "AsyncClient",
    "AsyncLiveStream",
    "AudioStream",
    "AuthenticationError",
    "Chunk",
    "Client",
    "ConfigurationError",
    "Info",
    "InvalidRequestError",
    "LegatoError",
    "LiveStream",
    "NotFoundError",
    "Options",
    "Outcome",
    "OverloadedError",
    "PermissionDeniedError",
    "Reference",
    "Result",
    "SynthesisError",
    "TimedOutError",
    "UnavailableError",
    "Voice",
    "Word",
]
