"""A registry entry: what can be known of a model without importing or loading it."""

from collections.abc import Callable, Mapping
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
class Pipeline:
    name: str
    default_model: str
    talker: str
    """`module:function` taking `StageSettings` and returning a `Talker`."""
    decoder: str
    """`module:function` taking `StageSettings` and returning a `Decoder`."""
    initial_chunk_frames: int
    chunk_frames: int
    left_context_frames: int
    """These three stand in for keys that the deploy file leaves out."""
    random_checkpoint: str | None = None
    """`module:function` taking a folder and `full: bool`."""
    revisions: Mapping[str, str] = field(default_factory=dict)
    """Hub ids, with the commit that each stands for unless `owner/name@revision` chooses another."""
    engines: tuple[str, ...] = ("native",)
    cpu_only: bool = False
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


def resolve(reference: str) -> Callable[..., Any]:
    """Import the function that a `Pipeline` field names."""
    module, _, name = reference.partition(":")
    try:
        function: Callable[..., Any] = getattr(import_module(module), name)
    except ModuleNotFoundError as error:
        raise ConfigurationError(
            f"this model needs the Python package '{error.name}': install Legato with its `torch` extra"
        ) from error
    return function
