"""Which engine a stage runs on, and which devices each of its replicas gets."""

from collections import defaultdict
from collections.abc import Sequence

from legato.contract.pipeline import Pipeline
from legato.deploy import schema
from legato.deploy.effects import Audit
from legato.deploy.plan import Plan
from legato.deploy.tree import Node
from legato.deploy.validation import parse_value


def choose_engine(stage: schema.Stage, node: Node, pipeline: Pipeline) -> tuple[str, str]:
    """The talker's engine, and why."""
    parallel = stage.tensor_parallel_size > 1
    if "vllm" not in pipeline.engines:
        if stage.engine == "vllm":
            raise node["engine"].fault(f"{pipeline.name} runs on the native engine only; remove this key")
        if parallel:
            raise node["tensor_parallel_size"].fault(
                f"{pipeline.name} runs on the native engine only, which uses one device for each replica; "
                "set it to 1, and use more devices through num_replicas"
            )
        return "native", f"the only engine of {pipeline.name}"
    if stage.engine == "native" and parallel:
        raise node["tensor_parallel_size"].fault(
            "the native engine uses one device for each replica; set it to 1, or set `engine: vllm`"
        )
    if stage.engine != "auto":
        return stage.engine, f"set at {node['engine'].place}"
    if parallel:
        return "vllm", "tensor_parallel_size is above 1, which only vLLM can do"
    return "native", "the default while tensor_parallel_size is 1"


def refuse_talker_keys(stage: schema.Stage, node: Node) -> None:
    if stage.engine == "vllm":
        raise node["engine"].fault("only the talker can run on vLLM; move this key to stage 0")
    if stage.tensor_parallel_size > 1:
        raise node["tensor_parallel_size"].fault(
            "code2wav uses one device for each replica; set it to 1, and raise num_replicas"
        )


def parse_device_flag(device: str | None, pipeline: Pipeline) -> tuple[int, ...] | None:
    if not device:
        return None
    flag = Node(device, "--device")
    gpus: tuple[int, ...] = parse_value(schema.Devices, flag)
    if gpus and pipeline.cpu_only:
        raise flag.fault(f"{pipeline.name} runs on the CPU only; leave the flag out")
    return gpus


def place_replicas(
    stage: schema.Stage, node: Node, pipeline: Pipeline, forced: tuple[int, ...] | None, audit: Audit
) -> tuple[str, ...]:
    """One device string for each replica. `forced` holds the GPUs of `--device`; none means the CPU."""
    width, replicas = stage.tensor_parallel_size, stage.num_replicas
    written = node["devices"]
    if forced is not None:
        flag = Node(None, "--device")
        audit.replaced(written, flag)
        if 0 < len(forced) < width:
            raise flag.fault(f"tensor_parallel_size {width} needs {width} GPUs, as in {_name(range(width))}")
        return (_name(forced[:width]),) * replicas
    if pipeline.cpu_only and stage.devices != ():
        audit.no_effect(written, f"{pipeline.name} runs on the CPU only")
        return ("cpu",) * replicas
    if stage.devices is None:
        return ("cpu" if pipeline.prefers_cpu else _name(range(width)),) * replicas
    gpus = list(stage.devices)
    if len(gpus) == width:
        gpus = [gpu + replica * width for replica in range(replicas) for gpu in gpus]
    if gpus and len(gpus) != width * replicas:
        raise written.fault(
            f"lists {len(gpus)} GPUs, but num_replicas is {replicas} and tensor_parallel_size is {width}; "
            f"list {width * replicas}, or change one of those"
        )
    shares = [gpus[start : start + width] for start in range(0, width * replicas, width)]
    if any(len(set(share)) < len(share) for share in shares):
        raise written.fault("gives one replica the same GPU twice; tensor parallelism needs different ones")
    names = tuple(_name(share) for share in shares)
    audit.applied(written, f"runs on {' and '.join(dict.fromkeys(names))}")
    return names


def overbooked_gpus(plan: Plan) -> list[str]:
    """Warn of each GPU whose replicas, of all models, may together take more memory than it has."""
    shares: defaultdict[str, float] = defaultdict(float)
    for stage in (stage for model in plan.served for stage in (model.talker, model.code2wav)):
        for device in stage.devices:
            for gpu in filter(None, device.partition(":")[2].split(",")):
                shares[gpu] += stage.settings.memory_fraction
    return [
        f"the stages on GPU {gpu} may take {share:.0%} of its memory: lower their gpu_memory_utilization"
        for gpu, share in shares.items()
        if round(share, 3) > 1 and plan.models
    ]


def _name(gpus: Sequence[int]) -> str:
    return f"cuda:{','.join(map(str, gpus))}" if gpus else "cpu"
