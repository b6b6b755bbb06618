"""The keys whose meaning a pipeline declares: `hf_overrides` and `default_sampling_params`."""

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field

from legato.contract.pipeline import Option, Pipeline
from legato.deploy import schema
from legato.deploy.effects import Audit, Status
from legato.deploy.tree import Node, closest, join_key
from legato.deploy.validation import guess_types, parse, parse_value, refuse_unknown


def read_options(overrides: Node, pipeline: Pipeline, on_vllm: bool, audit: Audit) -> dict[str, Any]:
    """A stage's `hf_overrides`, by dotted path."""
    options = {}
    for path, node in option_nodes(overrides):
        if option := pipeline.options.get(path):
            options[path] = parse_value(_kind(option), node)
            audit.record(node, Status.APPLIED if option.applied else Status.NO_EFFECT, option.effect)
        elif match := _likely_option(path, pipeline):
            raise node.fault(f"{pipeline.name} has no such option; did you mean '{match}'?")
        elif on_vllm:
            audit.record(node, Status.ENGINE, "overrides the model's configuration in vLLM")
        else:
            known = ", ".join(name for name, option in pipeline.options.items() if option.applied)
            fix = f"choose from {known}" if known else "it has none, so remove the key"
            raise node.fault(f"{pipeline.name} has no such option; {fix}")
    return options


def option_nodes(node: Node, path: str = "") -> Iterator[tuple[str, Node]]:
    for name, entry in node.entries().items():
        if isinstance(entry.value, dict):
            yield from option_nodes(entry, join_key(path, name))
        elif entry.value is not None:
            yield join_key(path, name), entry


def read_sampling(node: Node, pipeline: Pipeline, is_talker: bool, audit: Audit) -> dict[str, Any]:
    refuse_unknown(node, dict.fromkeys([*schema.Sampling.model_fields, *pipeline.sampling_keys]))
    sampling = parse(schema.Sampling, node)
    for name, entry in node.entries().items():
        if not is_talker:
            audit.no_effect(entry, "code2wav samples no tokens")
        elif name == "seed":
            audit.applied(entry, "the seed of a request that gives none")
        elif name == "max_tokens" and name in pipeline.sampling_keys:
            audit.applied(entry, "the most frames in one segment")
        elif name in pipeline.sampling_keys:
            audit.applied(entry, "sets the talker's sampling")
        else:
            audit.no_effect(entry, f"the {pipeline.name} talker does not read it")
    values: dict[str, Any] = guess_types(sampling.model_dump(exclude_unset=True))
    return values


def _kind(option: Option) -> Any:
    if option.kind is list:
        return list[schema.Untyped]
    if option.kind is float:
        return Annotated[float, Field(ge=option.minimum, allow_inf_nan=False)]
    if option.kind is int:
        return Annotated[int, Field(ge=option.minimum)]
    return option.kind


def _likely_option(path: str, pipeline: Pipeline) -> str | None:
    """Compares last parts, so that a shared prefix does not make every option look alike."""
    by_last_part = {name.rpartition(".")[2]: name for name in pipeline.options}
    match = closest(path.rpartition(".")[2], by_last_part)
    return by_last_part[match] if match else None
