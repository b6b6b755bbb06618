"""Resolves a deploy file and the command line's flags into a `Plan`."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from legato.contract.settings import StageSettings
from legato.deploy import schema
from legato.deploy.api_keys import read_api_keys
from legato.deploy.bundle import bundled_profiles, find_profile
from legato.deploy.effects import Audit, Effect
from legato.deploy.inference import choose_pipeline, pipeline_of_model, refuse_lookalikes
from legato.deploy.layers import read_document, with_base, with_profile
from legato.deploy.link import find_link, plan_chunks
from legato.deploy.placement import parse_device_flag
from legato.deploy.plan import Limits, Overflow, Pauses, Plan
from legato.deploy.reader import read_json
from legato.deploy.stages import StageNodes, gather_stages, plan_stages
from legato.deploy.tree import Node, closest, suggest
from legato.deploy.validation import parse, parse_value
from legato.deploy.voices import read_voices
from legato.errors import ConfigurationError
from legato.models.registry import PIPELINES

_DEFAULT_PIPELINE = next(iter(PIPELINES.values()))
_APPLIED = {
    "pipeline": "chooses the kind of model",
    "scheduling": "the order in which both stages serve streams",
    "chunking": "whether chunk sizes follow each stream's slack",
    "first_audio_budget_s": "the most that load may delay a stream's start before it is refused",
    "limits": "a limit of the gateway",
    "default_voice": "the voice of a request that names none",
    "voice_aliases": "another name for a voice",
    "model_aliases": "further names that a request's `model` may hold",
    "voices_dir": "where uploaded voices are kept, unless --voices-dir is given",
    "api_keys": "a key that clients may send",
    "lexicon": "how a word or phrase is said",
    "pauses": "the least silence after a sentence or a paragraph",
    "overflow": "who speaks when a request's first choice has no room",
}
_INERT = {
    "active_stream_window": "admission decides how many streams run",
    "cuda_mps": "Legato starts no MPS daemon; the stages use one that is already running",
    "custom_voice_dir": "it holds vLLM-Omni's own voice files; add voices with `legato voices add`",
    "duplex_session": "every connection can already stream text in and audio out",
    "edges": "the stages are always joined as talker, then code2wav",
    "model_runner": "Legato chooses vLLM's model runner itself",
    "session_mode": "every connection can already stream text in and audio out",
}
_GATEWAY_KEYS = ("limits", "voices_dir", "api_keys")
"""The main file decides these for every model."""
_SPARE_PREFIX = "x-"
_MODEL_NAME = re.compile(r"\w[\w.-]{0,63}", re.ASCII)  # it goes into a header, a label and a flag


@dataclass(frozen=True)
class ResolvedFile:
    """A plan, with the reasons that `legato check` prints."""

    plan: Plan
    root: Node
    """The file on top of all that it inherits."""
    profile: str | None
    """The bundled profile that the file inherits because it lists no stages."""
    pipeline_reason: str
    engine_reason: str
    effects: tuple[Effect, ...]
    models: tuple["ResolvedFile", ...] = ()


def load_plan(
    deploy: str | None = None,
    *,
    model: str | None = None,
    device: str | None = None,
    async_chunk: bool | None = None,
    stage_overrides: str | None = None,
) -> Plan:
    """`deploy` is a path or a bundled profile. Without one, `model` chooses the profile."""
    return load_deployment(
        deploy, model=model, device=device, async_chunk=async_chunk, stage_overrides=stage_overrides
    ).plan


def load_deployment(
    deploy: str | None = None,
    *,
    model: str | None = None,
    device: str | None = None,
    async_chunk: bool | None = None,
    stage_overrides: str | None = None,
) -> ResolvedFile:
    """`device` holds for every model. The other flags are the first model's."""
    audit = Audit()
    root = _read_root(deploy, model, audit)
    for entry in root["models"].entries().values():
        if isinstance(entry.value, str):
            audit.applied(entry, "a further model")
    first = _resolve(root, audit, device, model, async_chunk, stage_overrides)
    models: list[ResolvedFile] = []
    for name, entry in root["models"].entries().items():
        if not _MODEL_NAME.fullmatch(name):
            raise entry.fault("a model's name is at most 64 letters, digits, dots, dashes and underscores")
        if name.lower() in (other.plan.name.lower() for other in (first, *models)):
            raise entry.fault("that name is taken, whatever its case; the first model has its pipeline's")
        models.append(_resolve_further(name, entry, first.plan, device))
    plan = replace(first.plan, models=tuple(one.plan for one in models))
    plan = replace(plan, overflow=_read_overflow(root["overflow"], plan))
    return replace(first, plan=plan, models=tuple(models))


def _resolve_further(name: str, entry: Node, first: Plan, device: str | None) -> ResolvedFile:
    """An entry of `models`: a profile, a file, or the keys of a file."""
    audit = Audit()
    if not entry.value:
        raise entry.fault(f"names no model; write `{name}: piper`, a file's path, or that file's keys")
    if isinstance(entry.value, str):
        try:
            root = _read_root(entry.value, None, audit, Path(entry.source).parent)
        except ConfigurationError as error:
            raise entry.fault(error.message) from error
    else:
        root = with_base(entry, audit)
    if nested := root.get("models") or root.get("overflow"):
        raise nested.fault("belongs at the top of the main file, not within one of its `models`")
    if (keys := root.get("api_keys")) and read_api_keys(keys) != first.api_keys:
        raise keys.fault("a key opens every model, so it belongs at the top of the main file")
    for key in _GATEWAY_KEYS:
        audit.no_effect(root[key], "the main file decides this for every model")
    own = {key: node for key, node in root.entries().items() if key not in _GATEWAY_KEYS}
    resolved = _resolve(root.holding(own), audit, device, is_further=True)
    plan = replace(
        resolved.plan,
        name=name,
        limits=first.limits,
        api_keys=first.api_keys,
        lexicon=first.lexicon | resolved.plan.lexicon,
        pauses=resolved.plan.pauses if root.get("pauses") else first.pauses,
    )
    return replace(resolved, plan=plan)


def _read_overflow(node: Node, plan: Plan) -> Overflow | None:
    if node.value is None:
        return None
    section = parse(schema.OverflowSection, node)
    if not plan.models:
        raise node.fault("there is no other model to overflow to; add one under `models`")
    if (target := plan.find_model(section.to)) is None:
        fix = suggest(section.to, (one.name for one in plan.served))
        raise node["to"].fault(f"there is no model '{section.to}'; {fix}")
    return Overflow(target.name, {name.casefold(): voice for name, voice in section.voices.items()})


def _resolve(
    root: Node,
    audit: Audit,
    device: str | None,
    model: str | None = None,
    async_chunk: bool | None = None,
    stage_overrides: str | None = None,
    *,
    is_further: bool = False,
) -> ResolvedFile:
    """One model's keys."""
    _refuse_unknown_keys(root)
    pipeline, pipeline_reason = choose_pipeline(root, _choose_model(root, model, audit))
    profile = None if root["stages"].entries() else bundled_profiles().get(pipeline.name)
    if profile:
        root = with_profile(root, profile, audit)
    top = _read_top_level(root, audit)
    model = _choose_model(root, model, audit) or pipeline.default_model
    refuse_lookalikes(model)
    among_several = is_further or root.get("models")
    forced = parse_device_flag(None if pipeline.defaults_to_cpu and among_several else device, pipeline)
    overrides = read_json(stage_overrides or "{}", "--stage-overrides")
    on_gpu = not pipeline.defaults_to_cpu if forced is None else bool(forced)
    nodes = gather_stages(root, overrides, on_gpu, audit)
    extra = find_link(root, nodes.talker, nodes.code2wav, audit)
    base = StageSettings(
        pipeline=pipeline.name,
        model=f"{model}@{pipeline.revisions[model]}" if model in pipeline.revisions else model,
        streaming=_streams(root, nodes, async_chunk, audit),
        scheduling=top.scheduling,
    )
    stages = plan_stages(nodes, base, pipeline, forced, audit)
    talker = stages.talker.settings
    plan = Plan(
        name=pipeline.name,
        pipeline=pipeline.name,
        model=model,
        talker=stages.talker,
        code2wav=stages.code2wav,
        chunks=plan_chunks(
            extra, pipeline, talker.options, base.streaming, top.chunking == "adaptive", audit
        ),
        first_audio_budget_s=top.first_audio_budget_s,
        limits=Limits(**parse(schema.LimitsSection, root["limits"]).model_dump()),
        default_seed=talker.sampling.get("seed"),
        default_voice=top.default_voice,
        voice_aliases={alias.lower(): voice for alias, voice in top.voice_aliases.items()},
        model_aliases=tuple(top.model_aliases),
        voices_dir=_beside_file(root["voices_dir"]) if top.voices_dir else None,
        voices=read_voices(root["voices"], pipeline, _locate_model, audit),
        api_keys=read_api_keys(root["api_keys"]),
        lexicon=top.lexicon,
        pauses=Pauses(**parse(schema.PausesSection, root["pauses"]).model_dump()),
    )
    profile_name = profile.stem if profile else None
    return ResolvedFile(plan, root, profile_name, pipeline_reason, stages.engine_reason, audit.effects())


def _read_root(deploy: str | None, model: str | None, audit: Audit, folder: Path = Path()) -> Node:
    if deploy:
        if deploy not in PIPELINES or deploy in bundled_profiles():
            return read_document(find_profile(deploy, folder), audit)
        source = f"the defaults of {deploy}"
        return Node({"pipeline": Node(deploy, source, key="pipeline")}, source)
    name = ((model and pipeline_of_model(model)) or _DEFAULT_PIPELINE).name
    profile = bundled_profiles().get(name)
    return _read_root(str(profile or name), model, audit)


def _refuse_unknown_keys(root: Node) -> None:
    known = [*schema.TopLevel.model_fields, *schema.STRUCTURE_KEYS, *schema.SHARED_KEYS, *_INERT]
    for name, entry in root.entries().items():
        if name not in known and not name.startswith(_SPARE_PREFIX):
            raise entry.fault(f"unknown key; {_fix_top_level_key(name, known)}")


def _read_top_level(root: Node, audit: Audit) -> schema.TopLevel:
    for name, entry in root.entries().items():
        if name in _APPLIED:
            audit.applied(entry, _APPLIED[name])
        elif name in _INERT:
            audit.no_effect(entry, _INERT[name])
        elif name.startswith(_SPARE_PREFIX):
            audit.no_effect(entry, "a spare key, for anchors and `${...}`")
    return parse(schema.TopLevel, root)


def _fix_top_level_key(name: str, known: list[str]) -> str:
    homes = (
        (schema.Stage, "in a stage, under `stages`"),
        (schema.LimitsSection, "under `limits`"),
        (schema.PausesSection, "under `pauses`"),
        (schema.ConnectorExtra, "under a connector's `extra`"),
    )
    for section, home in homes:
        if name in section.model_fields:
            return f"it belongs {home}"
    if closest(name, known):
        return suggest(name, known)
    return f"remove it, or start its name with '{_SPARE_PREFIX}' if it only holds an anchor"


def _choose_model(root: Node, flag: str | None, audit: Audit) -> str | None:
    written = root.get("model")
    if flag:
        audit.replaced(root["model"], Node(flag, "--model"))
        return flag
    if written is None:
        return None
    audit.applied(written, "the weights to load")
    return _locate_model(written)


def _locate_model(written: Node) -> str:
    return _beside_file(written) if written.text().startswith(("./", "../", "~/")) else written.text()


def _beside_file(node: Node) -> str:
    """A relative path starts from the file that holds it."""
    path = Path(node.text()).expanduser() if node.text().startswith("~/") else Path(node.text())
    return str(Path(node.source).parent.absolute() / path)


def _streams(root: Node, nodes: StageNodes, flag: bool | None, audit: Audit) -> bool:
    top, first, second = (node["async_chunk"] for node in (root, nodes.talker, nodes.code2wav))
    wanted = {node: parse_value(bool, node) for node in (top, first, second) if node.value is not None}
    if flag is not None:
        for node in wanted:
            audit.replaced(node, Node(None, "--async-chunk" if flag else "--no-async-chunk"))
        return flag
    if nodes.one_stage:
        for node in wanted:
            audit.no_effect(node, "a one-stage file always streams; --no-async-chunk stops that")
        return True
    if wanted.get(top, True) and wanted.get(first, True) != wanted.get(second, True):
        raise (second if wanted.get(first, True) else first).fault(
            "both stages must agree; set `async_chunk: false` at the top level instead"
        )
    streaming = all(wanted.values())
    for node, value in wanted.items():
        if value != streaming:
            audit.no_effect(node, "`async_chunk: false` elsewhere in the file wins")
        else:
            audit.applied(node, "audio starts within a segment" if value else "each segment is one chunk")
    return streaming
