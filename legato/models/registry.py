"""Every pipeline that Legato serves. Importing this loads no model, and needs neither numpy nor torch."""

from legato.contract.pipeline import Pipeline
from legato.errors import ConfigurationError
from legato.models import cosyvoice3, indextts2, kokoro, ming, piper, voxcpm2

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


def find_pipeline(name: str) -> Pipeline:
    if name not in PIPELINES:
        raise ConfigurationError(f"unknown pipeline '{name}'; choose from {', '.join(PIPELINES)}")
    return PIPELINES[name]
