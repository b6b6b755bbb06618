"""How the gateway reads text for Ming. `legato read` imports this, so it needs no torch."""

from legato.contract.capabilities import Capabilities
from legato.contract.settings import StageSettings
from legato.contract.text import Condition, TextNeeds
from legato.models.ming import dialogue

_DESCRIBES_SOUND = Condition("task", "music|sound")

READING = Capabilities(
    max_segment_chars=500,
    languages=("en", "zh"),
    invents_voice=True,
    text=TextNeeds(
        speakers=dialogue.TAGS,
        keeps_punctuation=True,
        # A background would start again with each segment.
        whole_when=(Condition("instructions", '"BGM"'), _DESCRIBES_SOUND),
        verbatim_when=(_DESCRIBES_SOUND,),
    ),
)


def describe(settings: StageSettings) -> Capabilities:
    return READING
