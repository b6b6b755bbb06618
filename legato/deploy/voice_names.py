"""Checks that `default_voice`, `voice_aliases` and `overflow` name voices, without loading a model."""

import re
from collections.abc import Sequence

from legato.contract.blends import is_blend, split_blend
from legato.contract.pipeline import resolve
from legato.deploy.plan import Plan
from legato.deploy.resolve import ResolvedFile
from legato.deploy.tree import Node, suggest
from legato.errors import ConfigurationError
from legato.models.registry import find_pipeline

_DEFAULT_NAMES = {
    *("", "default", "alloy", "ash", "ballad", "cedar", "coral", "echo", "fable"),
    *("marin", "nova", "onyx", "sage", "shimmer", "verse"),
}
"""OpenAI's names are among them, because some of its clients can send no other."""
HOSTED_ID = re.compile(
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-z]{20}|aura-[0-9a-z-]{1,60}", re.I | re.A
)
"""A voice's id at Cartesia, at ElevenLabs, or at Deepgram."""
_NAMES_SHOWN = 12


def means_default(name: str, *, stores_voices: bool) -> bool:
    """Say whether a name that no voice has stands for the default voice.

    Other vendors' clients send their ids. Where voices are stored, one may name a person's deleted voice.
    """
    return name.lower() in _DEFAULT_NAMES or (not stores_voices and bool(HOSTED_ID.fullmatch(name)))


def check_voice_names(main: ResolvedFile) -> list[str]:
    """Raise if a name can never be a voice. Return a warning for each that cannot be settled yet."""
    warnings = []
    for file in (main, *main.models):
        plan = file.plan
        targets = _targets(file.root, stores_voices=find_pipeline(plan.pipeline).list_voices is None)
        warnings += _check(targets, plan.served)  # the main file may name a voice of any model
        if main.plan.overflow and main.plan.overflow.to == plan.name:
            stand_ins = main.root["overflow"]["voices"]
            targets = list(stand_ins.value.values()) if isinstance(stand_ins.value, dict) else []
            warnings += _check([node for node in targets if node.value not in (None, "default")], [plan])
    return warnings


def _check(targets: list[Node], plans: Sequence[Plan]) -> list[str]:
    known, doubt = [name for plan in plans for name in plan.voices], ""
    for plan in plans:
        if not _unknown(targets, known):
            break
        if (list_voices := find_pipeline(plan.pipeline).list_voices) is None:
            doubt = "must be a shared voice in the store; if it is not, use `legato voices add`"
            continue
        try:
            known = [*resolve(list_voices)(plan.model), *known]
        except ConfigurationError as error:
            doubt = f"can only be checked at start-up ({error.message})"
    targets = _unknown(targets, known)
    if targets and not doubt:
        shown = ", ".join(known[:_NAMES_SHOWN]) + (", ..." if len(known) > _NAMES_SHOWN else "")
        fix = suggest(targets[0].text(), known, f"choose from {shown}, or add it under `voices`")
        raise targets[0].fault(f"there is no voice '{targets[0].text()}'; {fix}")
    return [node.fault(f"'{node.text()}' {doubt}").message for node in targets]


def _unknown(targets: list[Node], known: list[str]) -> list[Node]:
    def parts(name: str) -> list[str]:
        return [voice for voice, _ in (is_blend(name) and split_blend(name)) or [(name, 1.0)]]

    folded = set(map(str.casefold, known))
    return [node for node in targets if not folded.issuperset(parts(node.text().casefold()))]


def _targets(root: Node, *, stores_voices: bool) -> list[Node]:
    """The values that must be the name of a voice."""
    aliases = [node for node in root["voice_aliases"].entries().values() if node.value]
    targets = [node for node in aliases if not means_default(node.text(), stores_voices=stores_voices)]
    default = root.get("default_voice")
    return [default, *targets] if default and default.text().lower() not in ("", "default") else targets
