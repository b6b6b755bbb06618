"""Which changes to a deploy file a running gateway can take."""

from dataclasses import fields

from legato.contract.settings import StageSettings
from legato.deploy.plan import Plan, StagePlan
from legato.errors import ConfigurationError

_FILE_KEYS = {
    "auto_max_num_seqs": "max_num_seqs",
    "device": "devices",
    "engine_args": "engine arguments",
    "memory_fraction": "gpu_memory_utilization",
    "options": "hf_overrides",
    "sampling": "default_sampling_params",
    "streaming": "async_chunk",
}
_WHOLE_FILE = ("pipeline", "model", "async_chunk", "scheduling", "hf_overrides")


def check_reload(old: Plan, new: Plan) -> None:
    """Raises, naming the keys, if `new` differs in what the stages have loaded or in the voice store."""
    keys, wanted = _model_changes(old, new), {plan.name: plan for plan in new.models}
    if wanted.keys() != {plan.name for plan in old.models}:
        keys.append("the names under `models`")
    for plan in old.models:
        keys += [f"{key} of models.{plan.name}" for key in _model_changes(plan, wanted.get(plan.name, plan))]
    if old.voices_dir != new.voices_dir:
        keys.append("voices_dir")
    if keys:
        raise ConfigurationError(f"changing {', '.join(dict.fromkeys(keys))} needs a restart")


def changed_keys(old: StageSettings, new: StageSettings) -> list[str]:
    """As a deploy file calls them. Never their values, which may be secrets."""
    names = [field.name for field in fields(old) if getattr(old, field.name) != getattr(new, field.name)]
    if "engine_args" in names and len(names) > 1:
        names.remove("engine_args")  # it repeats the others
    return list(dict.fromkeys(_FILE_KEYS.get(name, name) for name in names))


def _model_changes(old: Plan, new: Plan) -> list[str]:
    return [*_stage_changes(0, old.talker, new.talker), *_stage_changes(1, old.code2wav, new.code2wav)]


def _stage_changes(stage_id: int, old: StagePlan, new: StagePlan) -> list[str]:
    keys = changed_keys(old.settings, new.settings)
    if old.devices != new.devices:
        keys.append("devices" if len(old.devices) == len(new.devices) else "num_replicas")
    return [key if key in _WHOLE_FILE else f"stage {stage_id}'s {key}" for key in keys]
