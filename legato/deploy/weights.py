"""What can be known of a plan's weights before they are loaded: where they are, their size and licence."""

from fnmatch import fnmatchcase
from pathlib import Path

from legato.contract.pipeline import Download, Pipeline
from legato.deploy.plan import Plan
from legato.errors import ConfigurationError
from legato.models.registry import PIPELINES, find_pipeline
from legato.nn.checkpoint import find_checkpoint, is_hub_id, missing_files


def check_weights(plan: Plan) -> None:
    """Raise if a model's folder is missing, incomplete or another pipeline's. Downloads nothing.

    It looks at this machine's disk, so it is not for a gateway whose stages may run elsewhere.
    """
    for further in plan.models:
        check_weights(further)
    check_paths(plan)
    pipeline = find_pipeline(plan.pipeline)
    if not pipeline.files:
        return
    for model in _models(plan):
        _refuse_other_pipelines(pipeline, model)
        if pipeline.check_model:
            pipeline.check_model(model)
        elif not is_hub_id(model):
            find_checkpoint(model, pipeline.files, lookalikes=pipeline.lookalikes)


def check_paths(plan: Plan) -> None:
    """Raise if this machine cannot even tell whether a model's path exists."""
    for model in _models(plan):
        try:
            Path(model).expanduser().exists()
        except (OSError, RuntimeError) as error:  # the second is for `~name`, where no user has that name
            reason = error.strerror if isinstance(error, OSError) else error
            raise ConfigurationError(f"cannot look for the model '{model[:200]}': {reason}") from error


def list_downloads(plan: Plan) -> list[Download]:
    """List every set of weights that the plan loads."""
    pipeline = find_pipeline(plan.pipeline)
    downloads = [
        Download(model, _download_bytes(pipeline, model), pipeline.licence) for model in _models(plan)
    ]
    if pipeline.auxiliaries:
        downloads += pipeline.auxiliaries(plan.model, plan.talker.settings.options)
    return downloads


def doubtful_paths(plan: Plan) -> list[str]:
    """Warn of each model that reads as a hub id, but is more likely a mistyped relative path."""
    return [
        f"there is no folder '{model}', so it is taken for a hub id"
        for one in plan.served
        for model in _models(one)
        if is_hub_id(model) and Path(model.partition("/")[0]).is_dir()
    ]


def _models(plan: Plan) -> list[str]:
    return list(dict.fromkeys([plan.model, *(voice.model for voice in plan.voices.values())]))


def _refuse_other_pipelines(pipeline: Pipeline, model: str) -> None:
    folder = Path(model).expanduser()
    if not folder.is_dir():
        return
    # Several checkpoints hold an .onnx file, as a Piper voice does, so the longest list that matches decides.
    matching = [other for other in (pipeline, *PIPELINES.values()) if not missing_files(folder, other.files)]
    best = max((other.files for other in matching), key=len, default=())
    if best and best != pipeline.files:
        names = " or ".join(other.name for other in matching if other.files == best)
        raise ConfigurationError(
            f"the model '{model}' is a checkpoint of {names}, but the pipeline is {pipeline.name}; "
            "change one of the two"
        )


def _download_bytes(pipeline: Pipeline, model: str) -> int | None:
    if Path(model).expanduser().exists():
        return 0
    name = model.partition("@")[0].lower()
    sizes = (size for pattern, size in pipeline.download_bytes.items() if fnmatchcase(name, pattern.lower()))
    return next(sizes, None)
