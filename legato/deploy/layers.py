"""Folds a file's layers into one map per stage: `base_config`, nested spellings, platforms and overrides."""

import math
from collections.abc import Mapping
from pathlib import Path

from legato.deploy import schema
from legato.deploy.bundle import find_profile
from legato.deploy.effects import Audit
from legato.deploy.interpolation import interpolate
from legato.deploy.reader import MAX_DEPTH, read_file
from legato.deploy.tree import Node, closest
from legato.deploy.validation import parse_value, refuse_unknown
from legato.errors import ConfigurationError

TALKER, CODE2WAV = "0", "1"
_PLATFORMS = ("cuda", "rocm", "npu", "xpu", "musa")
_RUNTIME_KEYS = ("devices", "num_replicas", "env")
_CONNECTOR_KEYS = ("input_connectors", "output_connectors")
_SAMPLING_MAPS = ("default_sampling_params", "default_pooling_params", "subtalker_sampling_params")

# How many levels of a key's map are merged. A key that is not listed is replaced whole.
Depths = Mapping[str, float]
_INHERITED: Depths = dict.fromkeys((*_SAMPLING_MAPS, "engine_extras", "engine_args"), math.inf)
_BY_PLATFORM: Depths = dict.fromkeys((*_SAMPLING_MAPS, "env"), 1)


def merge(base: Node, over: Node, depths: Depths | float, audit: Audit) -> Node:
    if depths == 0 or not (isinstance(base.value, dict) and isinstance(over.value, dict)):
        audit.replaced(base, over)
        return over
    entries = dict(base.value)
    for name, entry in over.value.items():
        below = depths.get(name, 0) if isinstance(depths, Mapping) else depths - 1
        entries[name] = merge(entries[name], entry, below, audit) if name in entries else entry
    return over.holding(entries)


def read_document(path: Path, audit: Audit, children: tuple[Path, ...] = ()) -> Node:
    """The file on top of its `base_config` chain. Each list of stages becomes a map by id."""
    return with_base(interpolate(read_file(path)), audit, children)


def with_base(root: Node, audit: Audit, children: tuple[Path, ...] = ()) -> Node:
    """As `read_document`, for keys that have been read already."""
    root, path = _index_stages(root, audit), Path(root.source)
    base_name = root.get("base_config")
    if base_name is None:
        return root
    name = base_name.text()
    try:
        base_path = find_profile(name, path.parent)
    except ConfigurationError as error:
        raise base_name.fault(error.message) from error
    chain = (*children, path.resolve())
    if base_path.resolve() in chain or len(chain) > MAX_DEPTH:
        names = " -> ".join(link.name for link in (*chain, base_path))
        raise base_name.fault(f"the files inherit from each other ({names}); remove one base_config")
    audit.applied(base_name, f"inherits from {base_path}")
    return _inherit(read_document(base_path, audit, chain), root, audit)


def with_profile(root: Node, profile: Path, audit: Audit) -> Node:
    """The file on top of a bundled profile that it does not name."""
    base = read_document(profile, audit)
    if root.get("connectors"):  # the file cannot know the name of the profile's connector, so it replaces it
        stages = {name: _without(stage, *_CONNECTOR_KEYS) for name, stage in base["stages"].entries().items()}
        base = base.holding(_without(base, "connectors").entries() | {"stages": base.holding(stages)})
    return _inherit(base, root, audit)


def _inherit(base: Node, root: Node, audit: Audit) -> Node:
    merged = merge(_without(base, "stages"), _without(root, "stages"), {"connectors": math.inf}, audit)
    stages = dict(base["stages"].entries())
    for stage_id, stage in root["stages"].entries().items():
        stages[stage_id] = merge(stages[stage_id], stage, _INHERITED, audit) if stage_id in stages else stage
    return merged.holding(merged.entries() | {"stages": root["stages"].holding(stages)})


def stage_layers(root: Node, on_gpu: bool, audit: Audit) -> dict[str, Node]:
    """The stages that the file lists, flat, with the platform's keys applied."""
    stages = {name: flatten(stage, audit) for name, stage in root["stages"].entries().items()}
    refuse_unknown(root["platforms"], _PLATFORMS)
    for name, platform in root["platforms"].entries().items():
        if name != "cuda" or not on_gpu:
            audit.no_effect(platform, f"this plan runs on {'cuda' if on_gpu else 'the CPU'}, not on {name}")
            continue
        refuse_unknown(platform, ["stages"])
        for stage in platform["stages"].items():
            stage_id = _stage_id(stage)
            if stage_id not in stages:
                audit.no_effect(stage, f"the file has no stage {stage_id}")
                continue
            audit.applied(stage["stage_id"], f"the stage that these keys change on {name}")
            changes = flatten(_without(stage, "stage_id"), audit)
            stages[stage_id] = merge(stages[stage_id], changes, _BY_PLATFORM, audit)
    return stages


def with_shared_keys(stage: Node, root: Node, audit: Audit) -> Node:
    """Top-level engine keys hold for every stage that does not set its own."""
    shared = {name: entry for name, entry in root.entries().items() if name in schema.SHARED_KEYS}
    return merge(root.holding(shared), stage, {}, audit)


def with_overrides(stage: Node, stage_id: str, overrides: Node, audit: Audit) -> Node:
    for name, entry in overrides.entries().items():
        if name not in (TALKER, CODE2WAV):
            raise entry.fault('no such stage; the talker is "0" and code2wav is "1"')
    changes = overrides.get(stage_id)
    return stage if changes is None else merge(stage, flatten(changes, audit), math.inf, audit)


def flatten(stage: Node, audit: Audit) -> Node:
    """One map from the flat keys, `engine_extras`, and `engine_args` and `runtime`, which beat both."""
    nested = ("engine_extras", "engine_args", "runtime")
    own = _without(stage, *nested)
    refuse_unknown(
        own,
        [*schema.Stage.model_fields, *nested],
        "an option of the engine that Legato does not know goes under engine_extras",
    )
    refuse_unknown(stage["runtime"], _RUNTIME_KEYS)
    flat = stage.holding({})
    for layer in (stage["engine_extras"], own, stage["engine_args"], stage["runtime"]):
        flat = merge(flat, stage.holding(layer.entries()), math.inf, audit)
    return flat


def _index_stages(root: Node, audit: Audit) -> Node:
    if legacy := root.get("stage_args"):
        raise legacy.fault("this is vLLM-Omni's old layout; list the stages under `stages`")
    stages: dict[str, Node] = {}
    for stage in root["stages"].items():
        stage_id = _stage_id(stage)
        if stage_id not in (TALKER, CODE2WAV):
            raise stage["stage_id"].fault("no such stage; the talker is 0 and code2wav is 1")
        if stage_id in stages:
            raise stage["stage_id"].fault(f"stage {stage_id} is already on line {stages[stage_id].line}")
        audit.applied(stage["stage_id"], "the talker" if stage_id == TALKER else "code2wav")
        stages[stage_id] = _without(stage, "stage_id")
    return root.holding(root.entries() | {"stages": root["stages"].holding(stages)})


def _stage_id(stage: Node) -> str:
    node = stage.get("stage_id")
    if node is None:
        for name, entry in stage.entries().items():
            if name != "stage_id" and closest(name, ["stage_id"]):
                raise entry.fault("unknown key; did you mean 'stage_id'?")
        raise stage.fault("has no stage_id; add `stage_id: 0` for the talker or `stage_id: 1` for code2wav")
    return str(parse_value(schema.Index, node))


def _without(node: Node, *names: str) -> Node:
    return node.holding({name: entry for name, entry in node.entries().items() if name not in names})
