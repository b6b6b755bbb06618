"""The registry's entry for a model: what can be known of it without importing or loading it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from legato.errors import ConfigurationError


@dataclass(frozen=True)
class Option:
    """One key under `hf_overrides` that the model knows."""

    kind: type
    """`bool`, `int`, `float`, `str` or `list`."""
    effect: str
    """What the key does or, if it is not applied, why. `legato check` prints it."""
    applied: bool = True
    minimum: float | None = None


@dataclass(frozen=True)
class Download:
    """A set of weights that a pipeline loads."""

    model: str
    size_bytes: int | None
    """About how much a first start downloads: 0 for local files, and `None` if that is not known."""
    licence: str


@dataclass(frozen=True)
class Lookalike:
    """Another version of a model, which its pipeline cannot serve but could be given by mistake."""

    name: str
    hub_name: str
    """A regular expression that is found in the lower-case name of its hub repository."""
    files: tuple[str, ...] = ()
    """Globs that match files of its own, and none of the version that is served."""

    def refusal(self, model: str) -> ConfigurationError:
        return ConfigurationError(
            f"the model '{model}' is {self.name}, which is another model and is not supported"
        )


@dataclass(frozen=True)
class Pipeline:
    """A kind of model, such as `piper`: how to load its talker and decoder, and which keys it reads."""

    name: str
    default_model: str
    talker: str
    """`module:callable` taking `StageSettings` and returning a `Talker`."""
    decoder: str
    """`module:callable` taking `StageSettings` and returning a `Decoder`."""
    initial_chunk_frames: int
    chunk_frames: int
    left_context_frames: int = 0
    """These three stand in for keys that the deploy file leaves out."""
    reading: str | None = None
    """`module:callable` taking `StageSettings` and returning the `Capabilities` that bear on reading text,
    without loading the model."""
    random_checkpoint: str | None = None
    """`module:callable` taking a folder and `full: bool`."""
    revisions: Mapping[str, str] = field(default_factory=dict)
    """Hub ids, with the commit that each stands for unless `owner/name@revision` chooses another."""
    files: tuple[str, ...] = ()
    """Globs that every checkpoint's folder matches. They tell it from the folders of other pipelines."""
    check_model: Callable[[str], None] | None = None
    """Raises for a `model` that cannot be loaded, if that may be more than a folder or a hub id."""
    lookalikes: tuple[Lookalike, ...] = ()
    licence: str = "not known"
    """The licence of the makers' weights."""
    download_bytes: Mapping[str, int] = field(default_factory=dict)
    """About how much a first start downloads, by a glob over `model`."""
    auxiliaries: Callable[[str, Mapping[str, Any]], Sequence[Download]] | None = None
    """Takes `model` and the options, and lists the further models that the pipeline loads."""
    list_voices: str | None = None
    """`module:callable` taking `model` and returning its voices, for a model that cannot store others."""
    engines: tuple[str, ...] = ("native",)
    cpu_only: bool = False
    prefers_cpu: bool = False
    """It can use a GPU, but only does where `devices` or `--device` names one."""
    voices_are_models: bool = False
    """Each voice is a checkpoint of its own, so a deploy file may list further ones under `voices`."""
    model_hints: tuple[str, ...] = ()
    """Lower-case fragments of a `--model` value that point to this pipeline."""
    telltale_keys: tuple[str, ...] = ()
    """Prefixes of deploy keys that only this pipeline has."""
    options: Mapping[str, Option] = field(default_factory=dict)
    """By dotted path below `hf_overrides`."""
    sampling_keys: tuple[str, ...] = ()
    """The keys of the talker's `default_sampling_params` that the model reads."""
    decoder_keys: Mapping[str, str] = field(default_factory=dict)
    """Engine keys that most decoders ignore and this one reads, with their effect."""
    chunk_frames_from_options: Callable[[Mapping[str, Any]], int | None] | None = None
    """For a model whose deploy files set the chunk size under `hf_overrides`."""

    @property
    def defaults_to_cpu(self) -> bool:
        return self.cpu_only or self.prefers_cpu


def resolve(reference: str) -> Callable[..., Any]:
    """Import the function that a `Pipeline` field names."""
    module, _, name = reference.partition(":")
    try:
        function: Callable[..., Any] = getattr(import_module(module), name)
    except ModuleNotFoundError as error:
        remedy = ": install Legato with its `torch` extra" if module.startswith("legato.") else ""
        raise ConfigurationError(f"this model needs the Python package '{error.name}'{remedy}") from error
    return function
