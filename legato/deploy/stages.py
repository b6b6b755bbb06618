"""From a stage's flat map to its `StagePlan`."""

from dataclasses import dataclass, replace

from legato.contract.pipeline import Pipeline
from legato.contract.settings import StageSettings
from legato.deploy import schema
from legato.deploy.effects import Audit
from legato.deploy.layers import CODE2WAV, TALKER, stage_layers, with_overrides, with_shared_keys
from legato.deploy.model_keys import option_nodes, read_options, read_sampling
from legato.deploy.placement import choose_engine, place_replicas, refuse_talker_keys
from legato.deploy.plan import StagePlan
from legato.deploy.stage_effects import explain_stage
from legato.deploy.tree import Node
from legato.deploy.validation import parse

# A talker holds the language model and its KV cache; a decoder that needs no stage of its own is small.
_TALKER_SHARE = 0.8
_AUTO_ROWS_CEILING = 512
_ONE_STAGE_KEYS = ("allow_tf32", "dtype", "enforce_eager", "env", "kernels", "max_num_seqs", "num_replicas")


@dataclass(frozen=True)
class StageNodes:
    """The two stages' entries in a deploy file."""

    talker: Node
    code2wav: Node
    one_stage: bool
    """The file lists the talker alone, so code2wav moves in with it."""


@dataclass(frozen=True)
class PlannedStages:
    talker: StagePlan
    code2wav: StagePlan
    engine_reason: str


def gather_stages(root: Node, overrides: Node, on_gpu: bool, audit: Audit) -> StageNodes:
    listed = stage_layers(root, on_gpu, audit)
    one_stage = list(listed) == [TALKER]

    def complete(stage_id: str, stage: Node) -> Node:
        return with_overrides(with_shared_keys(stage, root, audit), stage_id, overrides, audit)

    talker = complete(TALKER, listed.get(TALKER, root.holding({})))
    inherited = {name: talker[name] for name in _ONE_STAGE_KEYS if one_stage and talker.get(name)}
    return StageNodes(talker, complete(CODE2WAV, listed.get(CODE2WAV, root.holding(inherited))), one_stage)


def plan_stages(
    nodes: StageNodes, base: StageSettings, pipeline: Pipeline, forced: tuple[int, ...] | None, audit: Audit
) -> PlannedStages:
    """`base` holds what the top level gives both stages, and `forced` the GPUs of `--device`."""
    first, second = parse(schema.Stage, nodes.talker), parse(schema.Stage, nodes.code2wav)
    engine, engine_reason = choose_engine(first, nodes.talker, pipeline)
    refuse_talker_keys(second, nodes.code2wav)
    base = replace(base, options=_shared_options(nodes, pipeline, engine, audit))

    def plan(stage: schema.Stage, node: Node, is_talker: bool, devices: tuple[str, ...]) -> StagePlan:
        auto_rows = stage.auto_rows and not pipeline.defaults_to_cpu
        written_rows = None if stage.auto_rows else stage.max_num_seqs
        settings = replace(
            base,
            device=devices[0],
            dtype=None if stage.dtype == "auto" else stage.dtype,
            engine=engine if is_talker else "native",
            max_num_seqs=_AUTO_ROWS_CEILING if auto_rows else written_rows or base.max_num_seqs,
            auto_max_num_seqs=auto_rows,
            kernels=stage.kernels,
            allow_tf32=stage.allow_tf32,
            max_model_len=stage.max_model_len,
            max_num_batched_tokens=stage.max_num_batched_tokens,
            memory_fraction=stage.gpu_memory_utilization or base.memory_fraction,
            kv_cache_memory_bytes=stage.kv_cache_memory_bytes,
            enforce_eager=stage.enforce_eager,
            tensor_parallel_size=stage.tensor_parallel_size,
            sampling=read_sampling(node["default_sampling_params"], pipeline, is_talker, audit),
            engine_args=stage.engine_args(),
            env=stage.env,
        )
        explain_stage(node, settings, pipeline, is_talker, audit)
        return StagePlan(settings, devices)

    talker = plan(first, nodes.talker, True, place_replicas(first, nodes.talker, pipeline, forced, audit))
    devices = place_replicas(second, nodes.code2wav, pipeline, forced, audit)
    if nodes.one_stage and second.devices is None:
        hosts = [device.partition(",")[0] for device in talker.devices]
        devices = tuple(hosts[index % len(hosts)] for index in range(second.num_replicas))
    code2wav = plan(second, nodes.code2wav, False, devices)
    if nodes.one_stage and first.gpu_memory_utilization and not second.gpu_memory_utilization:
        talker = _with_memory(talker, first.gpu_memory_utilization * _TALKER_SHARE)
        code2wav = _with_memory(code2wav, first.gpu_memory_utilization * (1 - _TALKER_SHARE))
    return PlannedStages(talker, code2wav, engine_reason)


def _shared_options(nodes: StageNodes, pipeline: Pipeline, engine: str, audit: Audit) -> dict[str, object]:
    first = read_options(nodes.talker["hf_overrides"], pipeline, engine == "vllm", audit)
    second = read_options(nodes.code2wav["hf_overrides"], pipeline, False, audit)
    for path, node in option_nodes(nodes.code2wav["hf_overrides"]):
        if first.get(path, second[path]) != second[path]:
            raise node.fault(f"stage 0 sets it to {first[path]}, and the stages share options; keep one")
    return first | second


def _with_memory(stage: StagePlan, share: float) -> StagePlan:
    return replace(stage, settings=replace(stage.settings, memory_fraction=round(share, 6)))
