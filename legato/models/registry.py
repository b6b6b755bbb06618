"""Every pipeline that Legato serves. Importing this loads no model, and needs neither numpy nor torch."""

from legato.contract.pipeline import Pipeline
from legato.errors import ConfigurationError
from legato.models import cosyvoice3, indextts2, kokoro, ming, piper, voxcpm2
from legato.models.installed import installed_pipelines

PIPELINES: dict[str, Pipeline] = {
    pipeline.name: pipeline
    for pipeline in (
        piper.PIPELINE,
        kokoro.PIPELINE,
        cosyvoice3.PIPELINE,
        voxcpm2.PIPELINE,
        indextts2.PIPELINE,
        ming.DENSE,
        ming.MOE,
    )
}
PIPELINES |= installed_pipelines(PIPELINES)


def find_pipeline(name: str) -> Pipeline:
    if name not in PIPELINES:
        raise ConfigurationError(f"unknown pipeline '{name}'; choose from {', '.join(PIPELINES)}")
    return PIPELINES[name]
