"""What `legato check` prints: a resolved deployment as plain data, and that data as text."""

import re
from dataclasses import asdict
from typing import Any

from legato.deploy.effects import Status
from legato.deploy.plan import StagePlan
from legato.deploy.resolve import ResolvedFile
from legato.deploy.weights import list_downloads
from legato.engine.vllm.arguments import vllm_arguments

_HEADINGS = {
    Status.APPLIED: "Applied",
    Status.ENGINE: "Passed to the engine",
    Status.NO_EFFECT: "No effect here",
}


def describe(deployment: ResolvedFile) -> dict[str, Any]:
    """The JSON form. Its keys are public: add to them, and never rename one."""
    plan, chunks = deployment.plan, deployment.plan.chunks
    return {
        "name": plan.name,
        "source": deployment.root.source,
        "profile": deployment.profile,
        "pipeline": plan.pipeline,
        "pipeline_reason": deployment.pipeline_reason,
        "model": plan.model,
        "checkpoint": plan.talker.settings.model,
        "weights": [
            {"model": part.model, "download_bytes": part.size_bytes, "licence": part.licence}
            for part in list_downloads(plan)
        ],
        "async_chunk": chunks.streaming,
        "scheduling": plan.talker.settings.scheduling,
        "chunking": "adaptive" if chunks.adaptive else "fixed",
        "chunks": {
            "initial_frames": chunks.initial_frames,
            "frames": chunks.frames,
            "left_context_frames": chunks.left_context_frames,
            "max_frames": chunks.max_frames,
        },
        "first_audio_budget_s": plan.first_audio_budget_s,
        "limits": asdict(plan.limits),
        "default_seed": plan.default_seed,
        "default_voice": plan.default_voice,
        "voice_aliases": plan.voice_aliases,
        "model_aliases": list(plan.model_aliases),
        "voices_dir": plan.voices_dir,
        "voices": {name: {"model": voice.model, **voice.options} for name, voice in plan.voices.items()},
        "api_keys": {name: {"max_streams": key.max_streams} for name, key in plan.api_keys.items()},
        "lexicon": plan.lexicon,
        "pauses": asdict(plan.pauses),
        "overflow": plan.overflow and asdict(plan.overflow),
        "models": {model.plan.name: describe(model) for model in deployment.models},
        "options": plan.talker.settings.options,
        "stages": [
            _describe_stage(0, "talker", plan.talker, deployment.engine_reason),
            _describe_stage(1, "code2wav", plan.code2wav, "the only engine of code2wav"),
        ],
        "keys": [
            {
                "key": effect.node.key,
                "source": effect.node.source,
                "line": effect.node.line,
                "status": effect.status.value,
                "effect": effect.detail,
            }
            for effect in deployment.effects
        ],
    }


def _describe_stage(stage_id: int, role: str, stage: StagePlan, engine_reason: str) -> dict[str, Any]:
    settings = stage.settings
    arguments, overrides = vllm_arguments(settings) if settings.engine == "vllm" else ({}, {})
    return {
        "stage_id": stage_id,
        "role": role,
        "engine": settings.engine,
        "engine_reason": engine_reason,
        "num_replicas": len(stage.devices),
        "devices": list(stage.devices),
        "dtype": "float32" if settings.device == "cpu" else settings.dtype or "auto",
        "max_num_seqs": settings.max_num_seqs,
        "auto_max_num_seqs": settings.auto_max_num_seqs,
        "kernels": settings.kernels,
        "allow_tf32": settings.allow_tf32,
        "max_model_len": settings.max_model_len,
        "max_num_batched_tokens": settings.max_num_batched_tokens,
        "gpu_memory_utilization": settings.memory_fraction,
        "kv_cache_memory_bytes": settings.kv_cache_memory_bytes,
        "enforce_eager": settings.enforce_eager,
        "tensor_parallel_size": settings.tensor_parallel_size,
        "default_sampling_params": settings.sampling,
        # Values may be secrets, and this report gets pasted into bug reports.
        "env": sorted(settings.env),
        "engine_args": arguments,
        "engine_overrides": overrides,
    }


def render(report: dict[str, Any], title: str = "Plan") -> str:
    shown_apart = ("name", "weights", "stages", "keys", "options", "warnings", "models")
    top = {name: value for name, value in report.items() if name not in shown_apart}
    if top["checkpoint"] == top["model"]:
        del top["checkpoint"]
    sections = [_section(title, _rows(top)), _section("Weights", _weights_rows(report["weights"]))]
    for stage in report["stages"]:
        rest = {name: value for name, value in stage.items() if name not in ("stage_id", "role")}
        if rest.pop("auto_max_num_seqs"):
            rest["max_num_seqs"] = f"auto, at most {rest['max_num_seqs']}"
        sections.append(_section(f"Stage {stage['stage_id']}: {stage['role']}", _rows(rest)))
    for status, heading in _HEADINGS.items():
        keys = [key for key in report["keys"] if key["status"] == status.value]
        if keys:
            sections.append(
                _section(heading, [(_key_label(key, report["source"]), key["effect"]) for key in keys])
            )
    for name, model in report["models"].items():
        sections.append(render(model | {"limits": None, "api_keys": None}, f"Plan of models.{name}"))
    return "\n\n".join(sections)


def _weights_rows(weights: list[dict[str, Any]]) -> list[tuple[str, str]]:
    rows = []
    for part in weights:
        short_name = re.sub(r"(@[0-9a-f]{7})[0-9a-f]{33}$", r"\1", part["model"])
        rows.append((short_name, f"{_download(part['download_bytes'])}; licence: {part['licence']}"))
    sizes = [part["download_bytes"] for part in weights]
    if len(sizes) > 1 and None not in sizes:
        rows.append(("in all", _download(sum(sizes))))
    return rows


def _download(size_bytes: int | None) -> str:
    if size_bytes is None:
        return "a download of unknown size"
    if size_bytes == 0:
        return "nothing to download"
    size = f"{size_bytes / 1e9:.1f} GB" if size_bytes >= 1e9 else f"{size_bytes / 1e6:.0f} MB"
    return f"a download of about {size}"


def _key_label(key: dict[str, Any], main_source: str) -> str:
    return str(key["key"]) if key["source"] == main_source else f"{key['key']} ({key['source']})"


def _rows(fields: dict[str, Any]) -> list[tuple[str, str]]:
    rows = []
    for name, value in fields.items():
        if name.endswith("_reason") or value in (None, "", [], {}):
            continue
        if isinstance(value, dict):
            rows += _rows({f"{name}.{key}": entry for key, entry in value.items()})
        else:
            reason = fields.get(f"{name}_reason")
            rows.append((name, f"{_spell(value)} ({reason})" if reason else _spell(value)))
    return rows


def _spell(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spell, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _section(heading: str, rows: list[tuple[str, str]]) -> str:
    width = min(48, max(len(name) for name, _ in rows))
    return "\n".join([heading, *(f"  {name:<{width}}  {text}" for name, text in rows)])
