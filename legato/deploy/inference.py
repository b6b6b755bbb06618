"""Works out the pipeline of a file that names none."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from legato.contract.pipeline import Pipeline
from legato.deploy.tree import Node, closest, suggest
from legato.models.registry import PIPELINES
from legato.nn.checkpoint import is_hub_id


def choose_pipeline(root: Node, model: str | None) -> tuple[Pipeline, str]:
    """The pipeline, and how it was chosen."""
    if named := root.get("pipeline"):
        if named.text() not in PIPELINES:
            raise named.fault(_fix_name(named.text()))
        return PIPELINES[named.text()], "named by the file"
    for key in _keys(root):
        for pipeline in PIPELINES.values():
            if key.startswith(pipeline.telltale_keys):
                return pipeline, f"inferred from the key {key}"
    if model and (inferred := pipeline_of_model(model)):
        return inferred, "inferred from the model's name"
    raise root.fault(f"names no pipeline; add `pipeline:` with one of {', '.join(PIPELINES)}")


def pipeline_of_model(model: str) -> Pipeline | None:
    """The last part of a path says most, and within a part the longest hint."""
    for part in reversed(PurePosixPath(model.lower()).parts):
        hits = [(hint, p) for p in PIPELINES.values() for hint in p.model_hints if hint in part]
        if hits:
            return max(hits, key=lambda hit: len(hit[0]))[1]
    return None


def refuse_lookalikes(model: str) -> None:
    """Raise for the hub id of a version that no pipeline serves. A folder is judged by its files instead."""
    if not is_hub_id(model):
        return
    name = model.partition("@")[0].partition("/")[2].lower()
    for pipeline in PIPELINES.values():
        for lookalike in pipeline.lookalikes:
            if re.search(lookalike.hub_name, name):
                raise lookalike.refusal(model)


def _fix_name(name: str) -> str:
    """A name that differs from ours in its numbers is another version of the model, not a slip."""
    match = closest(name, PIPELINES)
    if match and re.findall(r"\d", name) in (re.findall(r"\d", match), []):
        return f"unknown pipeline '{name}'; {suggest(name, PIPELINES)}"
    return f"the pipeline '{name}' is not supported; choose from {', '.join(PIPELINES)}"


def _keys(node: Node) -> Iterator[str]:
    if isinstance(node.value, dict):
        for name, entry in node.value.items():
            if name != "models":  # those keys tell of other pipelines
                yield name
                yield from _keys(entry)
