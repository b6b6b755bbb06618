"""A deploy file's modelled figures."""

from typing import Any

from benchmarks.cost.capacity import seconds_per_second, streams_by_compute
from benchmarks.cost.counting import Stage, count
from benchmarks.cost.quick_capture import quick_capture
from benchmarks.pretend import Totals
from benchmarks.pretend.checkpoints import hollow_checkpoint, on_checkpoint
from benchmarks.pretend.kernels import LAUNCH_S
from legato.deploy import Plan
from legato.errors import ConfigurationError
from legato.models.registry import PIPELINES
from legato.nn.device import CUDA_CONTEXT_BYTES
from legato.nn.ladders import doublings

_LAUNCH_RANGE_S = (4e-6, 2e-6)
_STAGES = ("talker", "code2wav")


def count_full_size(plan: Plan, kernels: str = "triton", own_voices: bool = False) -> tuple[Stage, Stage]:
    pipeline = PIPELINES[plan.pipeline]
    if "cpu" in (plan.talker.settings.device, plan.code2wav.settings.device):
        raise ConfigurationError(f"the cost model is of a GPU, and this plan runs {pipeline.name} on the CPU")
    with hollow_checkpoint(pipeline) as folder, quick_capture():
        return count(on_checkpoint(plan, folder, kernels), own_voices)


def summarise(talker: Stage, code2wav: Stage) -> dict[str, Any]:
    stages = (talker, code2wav)
    by_memory = min(stage.capacity for stage in stages)
    streams = min(by_memory, streams_by_compute(stages, LAUNCH_S))
    return {
        "streams": streams,
        "streams_by_memory": by_memory,
        "streams_by_compute": [streams_by_compute(stages, launch_s) for launch_s in _LAUNCH_RANGE_S],
        "streams_by_talker_rows": {
            rows: min(by_memory, streams_by_compute(stages, LAUNCH_S, rows))
            for rows in doublings(1, talker.rows)
        },
        "first_audio_ms": round(1000 * sum(stage.first_audio.totals.seconds() for stage in stages), 1),
        "passes": {name: rounded(trace.totals) for stage in stages for name, trace in stage.passes.items()},
        "stages": {
            name: {
                "rows": stage.rows,
                "streams_by_memory": stage.capacity,
                "ms_per_audio_second": round(
                    1000 * seconds_per_second(stage, min(max(streams, 1), stage.rows), LAUNCH_S), 2
                ),
                "first_audio_round_trips": stage.first_audio.round_trips,
                "graphs": stage.device.graphs,
                "share_gb": round(stage.share * stage.device.memory.total / 1e9, 1),
                "peak_gb": round((stage.device.memory.peak + CUDA_CONTEXT_BYTES) / 1e9, 1),
            }
            for name, stage in zip(_STAGES, stages, strict=True)
        },
        "faults": [str(fault) for stage in stages for fault in stage.faults],
    }


def rounded(totals: Totals) -> dict[str, float]:
    return {
        "kernels": totals.kernels,
        "gflop": round(totals.flops / 1e9, 1),
        "gb": round(totals.nbytes / 1e9, 2),
        "ms": round(1000 * totals.seconds(), 2),
    }
