"""A deploy file, resolved: all that the gateway and the supervisor need to know."""

from dataclasses import dataclass, field, replace
from typing import Any

from legato.contract.settings import ChunkPlan, StageSettings


@dataclass(frozen=True)
class StagePlan:
    """One stage's settings, and where its replicas run."""

    settings: StageSettings
    devices: tuple[str, ...]
    """One entry for each replica."""

    def for_replica(self, index: int) -> StageSettings:
        """Replicas beyond the planned number, as after scaling out, take the devices in turn."""
        return replace(self.settings, device=self.devices[index % len(self.devices)])


@dataclass(frozen=True)
class Limits:
    """The deploy key `limits`. They hold for the gateway as a whole."""

    max_text_chars: int = 100_000
    max_reference_bytes: int = 10 << 20
    max_reference_s: float = 120.0
    max_open_streams: int = 1024
    max_queued_files: int = 256
    max_voices: int = 1000
    idle_timeout_s: float = 300.0
    """How long a session may wait for its client, to send text or to read audio."""
    failover_timeout_s: float = 30.0
    """How long a turn may wait for a replica to take it over."""
    drain_timeout_s: float = 20.0


@dataclass(frozen=True)
class Pauses:
    """The least silence after a sentence and a paragraph. `None` leaves it to the model."""

    sentence_s: float | None = None
    paragraph_s: float | None = None


@dataclass(frozen=True)
class VoiceModel:
    """A voice that is a model of its own."""

    model: str
    options: dict[str, Any] = field(default_factory=dict)
    """In place of the stages' `hf_overrides`, which are the first model's alone."""


@dataclass(frozen=True)
class ApiKey:
    """One entry of the deploy key `api_keys`."""

    key: str = field(repr=False)
    max_streams: int | None = None
    admin: bool = False
    """It may change shared voices, and read every key's metrics."""


@dataclass(frozen=True)
class Overflow:
    """The deploy key `overflow`: which model speaks when a request's first choice has no room."""

    to: str
    voices: dict[str, str] = field(default_factory=dict)
    """From a voice's case-folded name, or `*` for any, to the voice of `to` that stands in for it."""


@dataclass(frozen=True)
class Plan:
    """The settings of one model and of the gateway. The first model's plan holds those of the others."""

    name: str
    """The model's key under `models`, or the first model's pipeline."""
    pipeline: str
    model: str
    talker: StagePlan
    code2wav: StagePlan
    chunks: ChunkPlan
    first_audio_budget_s: float = 0.75
    limits: Limits = field(default_factory=Limits)
    default_seed: int | None = None
    default_voice: str = ""
    """Used when a request names none, and for OpenAI's names that `voice_aliases` leaves out."""
    voice_aliases: dict[str, str] = field(default_factory=dict)
    model_aliases: tuple[str, ...] = ()
    """Further names that a request's `model` may hold."""
    voices_dir: str | None = None
    lexicon: dict[str, str] = field(default_factory=dict)
    """A word or phrase, to its respelling or its `/ipa/`."""
    pauses: Pauses = field(default_factory=Pauses)
    voices: dict[str, VoiceModel] = field(default_factory=dict)
    """Served beside `model`, by name. No two names differ in case alone."""
    api_keys: dict[str, ApiKey] = field(default_factory=dict)
    models: tuple["Plan", ...] = ()
    """The further models behind the same gateway."""
    overflow: Overflow | None = None

    @property
    def served(self) -> tuple["Plan", ...]:
        """Every model, the first one first."""
        return (self, *self.models)

    def model_names(self) -> dict[str, "Plan"]:
        """Every name that chooses a model. Where two models claim a name, `name` beats the others."""
        names = {plan.name: plan for plan in self.models}
        for plan in self.served:
            for name in (plan.model, plan.pipeline, *plan.model_aliases):
                names.setdefault(name, plan)
        return names

    def find_model(self, name: str) -> "Plan | None":
        """The model that this name chooses, ignoring case."""
        return next(
            (plan for known, plan in self.model_names().items() if known.lower() == name.lower()), None
        )
