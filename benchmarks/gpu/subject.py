"""A pipeline that a run measures, and the files that its steps share."""

from dataclasses import dataclass
from pathlib import Path

from benchmarks.reference_clip import write_reference_clip
from legato.deploy import Plan, load_plan
from legato.errors import ConfigurationError
from legato.models.registry import PIPELINES

_CPU_LISTENERS = 2
# The search doubles or halves these, so on an H100 two or three trials should enclose the capacity.
_GPU_LISTENERS = {
    "cosyvoice3": 160,
    "voxcpm2": 200,
    "indextts2": 48,
    "ming_tts": 256,
    "ming_tts_moe": 192,
    "kokoro": 256,
}


@dataclass(frozen=True)
class Subject:
    """One pipeline that is measured."""

    deploy: str
    plan: Plan
    device: str | None
    listeners: int
    """Where the search for its capacity starts."""
    scratch: Path
    log_file: Path

    @property
    def is_large(self) -> bool:
        """The large models clone voices and have Triton kernels to compare. Kokoro does neither."""
        return not PIPELINES[self.plan.pipeline].prefers_cpu

    @property
    def device_flag(self) -> list[str]:
        return ["--device", self.device] if self.device else []

    @property
    def clip_file(self) -> Path:
        return self.scratch / "voice.wav"


def make_subject(
    deploy: str, model: str | None, device: str | None, listeners: int | None, scratch: Path, log_file: Path
) -> Subject:
    """Without a `model`, its plan names a folder in `scratch`, for random weights."""
    # The steps run in the project's root.
    deploy, model = (
        str(Path(name).resolve()) if Path(name).exists() else name
        for name in (deploy, model or f"{scratch}/model")
    )
    plan = load_plan(deploy, model=model, device=device)
    if not PIPELINES[plan.pipeline].random_checkpoint:
        raise ConfigurationError(f"{plan.pipeline} does not run on a GPU: measure it with `legato bench`")
    if device is None and plan.talker.settings.device == "cpu" and PIPELINES[plan.pipeline].prefers_cpu:
        return make_subject(deploy, model, "cuda", listeners, scratch, log_file)
    usual = _CPU_LISTENERS if plan.talker.settings.device == "cpu" else _GPU_LISTENERS[plan.pipeline]
    subject = Subject(deploy, plan, device, listeners or usual, scratch, log_file)

    scratch.mkdir()
    write_reference_clip(subject.clip_file)
    return subject
