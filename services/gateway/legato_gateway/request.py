"""What an API module asks of the gateway, and what it hears back."""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from legato.errors import NotFoundError, OverloadedError, UnavailableError


class RefusedError(OverloadedError):
    """A refusal, with the label that it has in the metrics."""

    def __init__(self, message: str, reason: str, retry_after_s: float | None) -> None:
        super().__init__(message, retry_after_s=retry_after_s)
        self.reason = reason


class StoppingError(UnavailableError):
    """The gateway is draining. The client loses nothing if it connects again, to another."""

    def __init__(self) -> None:
        super().__init__("the server is stopping: connect again", retry_after_s=0.0)


class DanglingAliasError(NotFoundError):
    """An alias names no voice. That is the operator's fault, so it counts as the server's failure."""


class Split(enum.Enum):
    """Where text is cut into segments. A segment that outgrows the model's limit is cut regardless."""

    AUTO = "auto"
    """At the first clause, so that speech starts early; at sentences after that."""
    SENTENCE = "sentence"
    CLAUSE = "clause"
    NONE = "none"


@dataclass(frozen=True)
class Reference:
    audio: bytes
    """An audio file, in any ordinary format."""
    transcript: str = ""
    role: str = "speaker"
    """`speaker`, or one of the model's `audio_params`."""


@dataclass(frozen=True)
class Identity:
    """The API key that a caller has shown. The defaults describe a caller of a protocol without keys."""

    name: str = ""
    """One of the plan's `api_keys`; empty for no key, and for `--api-key`."""
    admin: bool = False
    digest: bytes = field(default=b"", repr=False)
    """The hash of the key's secret, by which the core notices that it has been revoked."""


@dataclass(frozen=True)
class Caller:
    identity: Identity = Identity()
    request_id: str = ""
    """The client's own, if it sent one."""
    traceparent: str = ""
    context: str = ""
    """The client's own name for the utterance, such as a context id, or the index of a batch's item."""
    waited_s: float = 0.0
    """How long the call queued before the gateway saw it."""


@dataclass(frozen=True)
class SpeechOptions:
    model: str = ""
    """As the client wrote it. If it is no model's name, as OpenAI's `tts-1` is not, the voice chooses."""
    overflow: bool = True
    """False: be refused rather than spoken by the overflow model."""
    voice: str = ""
    references: tuple[Reference, ...] = ()
    """Speaker references win over `voice`."""
    speaker_embedding: tuple[float, ...] = ()
    instructions: str = ""
    speed: float = 1.0
    seed: int | None = None
    max_new_tokens: int | None = None
    """A cap on each segment's frames."""
    initial_chunk_frames: int | None = None
    extra_params: Mapping[str, Any] = field(default_factory=dict)
    split: Split = Split.AUTO
    normalize: bool = True
    whole_file: bool = False
    """An offline request: it has low priority, and is queued instead of refused."""
    startup_buffer_s: float = 0.0
    """How long the client waits after the first audio before it plays."""
    first_audio_budget_s: float | None = None
    language: str = ""
    word_timestamps: bool = False
    reports_outcome: bool = False
    """The protocol has a place for the outcome. If not, speech cut at the server's cap ends in an error."""
    caller: Caller = Caller()

    @property
    def has_own_voice(self) -> bool:
        """It brings a recording or an embedding, so `voice` is not used."""
        return bool(self.speaker_embedding) or any(clip.role == "speaker" for clip in self.references)


class Outcome(enum.Enum):
    COMPLETE = "complete"
    CAPPED = "capped"
    CANCELLED = "cancelled"


@dataclass(frozen=True)
class SegmentStarted:
    index: int
    text: str


@dataclass(frozen=True)
class Audio:
    pcm: bytes
    """Mono s16le at the model's rate, with `speed` applied."""
    segment: int


@dataclass(frozen=True)
class SegmentEnded:
    index: int
    frames: int
    capped: bool


@dataclass(frozen=True)
class Flushed:
    """All the text that came before a `flush` has been spoken."""

    dropped_chars: int = 0
    """If a hidden block is still open, its characters so far."""
    asked: bool = True
    """False for the flush of a timer, which the client expects no answer to."""


@dataclass(frozen=True)
class Interrupted:
    """A call's utterance has been cancelled. The audio that follows belongs to the next."""


@dataclass(frozen=True)
class Word:
    """One of the client's own words. Times and offsets count from the start of the request."""

    text: str
    start_s: float
    end_s: float
    text_start: int
    text_end: int
    estimated: bool


@dataclass(frozen=True)
class Words:
    """Comes before the audio in which the words begin."""

    words: tuple[Word, ...]


@dataclass(frozen=True)
class Finished:
    outcome: Outcome
    dropped_chars: int = 0
    """The characters of the hidden blocks that never closed."""


Event = SegmentStarted | Audio | SegmentEnded | Flushed | Interrupted | Words | Finished
