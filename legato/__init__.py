"""Legato: streaming text-to-speech. These names, and the stubs in `legato.v1`, are all that is public."""

from legato.client.aio import AsyncAudioStream, AsyncClient, AsyncLiveStream
from legato.client.requests import Options
from legato.client.sync import AudioStream, Client, LiveStream
from legato.client.values import Chunk, Info, Outcome, Reference, Result, Voice, Word
from legato.errors import (
    AuthenticationError,
    ConfigurationError,
    InvalidRequestError,
    LegatoError,
    NotFoundError,
    OverloadedError,
    SynthesisError,
    TimedOutError,
    UnavailableError,
)

__all__ = [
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
    "Reference",
    "Result",
    "SynthesisError",
    "TimedOutError",
    "UnavailableError",
    "Voice",
    "Word",
]
