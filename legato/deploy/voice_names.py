"""Checks that `default_voice` and `voice_aliases` name voices, without loading the model."""

import re

from legato.contract.pipeline import resolve
from legato.deploy.resolve import Deployment
from legato.deploy.tree import Node, suggest
from legato.errors import ConfigurationError
from legato.models.registry import find_pipeline

_DEFAULT_NAMES = {
    *("", "default", "alloy", "ash", "ballad", "cedar", "coral", "echo", "fable"),
    *("marin", "nova", "onyx", "sage", "shimmer", "verse"),
}
"""OpenAI's names are among them, because some of its clients can send no other."""
UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_NAMES_SHOWN = 12


def means_default(name: str, *, stores_voices: bool) -> bool:
    """Say whether a name that no voice has stands for the default voice.

    Cartesia's clients send a UUID. Where voices are stored, it may be that of a person's deleted voice.
    """
    return name.lower() in _DEFAULT_NAMES or (not stores_voices and bool(UUID.fullmatch(name)))


def check_voice_names(deployment: Deployment) -> list[str]:
    """Raise if a name can never be a voice. Return a warning for each that cannot be settled yet."""
    plan = deployment.plan
    pipeline = find_pipeline(plan.pipeline)
    further = {name.casefold() for name in plan.voices}
    targets = _targets(deployment.root, stores_voices=pipeline.list_voices is None)
    targets = [node for node in targets if node.text().casefold() not in further]
    if not targets:
        return []
    if pipeline.list_voices is None:
        return _warnings(
            targets, "must be a shared voice in the store; if it is not, use `legato voices add`"
        )
    try:
        built_in = resolve(pipeline.list_voices)(plan.model)
    except ConfigurationError as error:
        return _warnings(targets, f"can only be checked at start-up ({error.message})")
    known = [*built_in, *plan.voices]
    for node in targets:
        if node.text().casefold() not in map(str.casefold, known):
            shown = ", ".join(known[:_NAMES_SHOWN]) + (", ..." if len(known) > _NAMES_SHOWN else "")
            fix = suggest(node.text(), known, f"choose from {shown}, or add it under `voices`")
            raise node.fault(f"there is no voice '{node.text()}'; {fix}")
    return []


def _targets(root: Node, *, stores_voices: bool) -> list[Node]:
    """The values that must be the name of a voice."""
    aliases = [node for node in root["voice_aliases"].entries().values() if node.value]
    targets = [node for node in aliases if not means_default(node.text(), stores_voices=stores_voices)]
    default = root.get("default_voice")
    return [default, *targets] if default and default.text().lower() not in ("", "default") else targets


def _warnings(targets: list[Node], problem: str) -> list[str]:
    return [node.fault(f"'{node.text()}' {problem}").message for node in targets]
