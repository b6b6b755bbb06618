"""The `voices` map: further models that are served beside the first, each as a voice."""

from collections.abc import Callable

from legato.contract.pipeline import Pipeline
from legato.deploy.effects import Audit
from legato.deploy.model_keys import read_options
from legato.deploy.plan import VoiceModel
from legato.deploy.tree import Node
from legato.deploy.validation import refuse_unknown


def read_voices(
    section: Node, pipeline: Pipeline, locate: Callable[[Node], str], audit: Audit
) -> dict[str, VoiceModel]:
    """`locate` gives the model that a node names."""
    if section.entries() and not pipeline.voices_are_models:
        raise section.fault(f"{pipeline.name} clones its voices; add them with `legato voices add`")
    voices: dict[str, VoiceModel] = {}
    for name, entry in section.entries().items():
        if name.casefold() in ("", "default", *map(str.casefold, voices)):
            raise entry.fault("that name is taken, whatever its case; `default_voice` chooses the default")
        fields = entry if isinstance(entry.value, dict) else entry.holding({"model": entry})
        refuse_unknown(fields, ["model", *pipeline.options])
        if not fields["model"].value:
            raise entry.fault(f"names no model; write `{name}: {pipeline.default_model}`")
        audit.applied(fields["model"], "a further voice")
        options = fields.holding({key: node for key, node in fields.entries().items() if key != "model"})
        voices[name] = VoiceModel(locate(fields["model"]), read_options(options, pipeline, False, audit))
    return voices
