"""How the gateway reads text for IndexTTS2. `legato read` imports this, so it needs no torch."""

from legato.contract.capabilities import Capabilities
from legato.contract.settings import StageSettings
from legato.models.indextts2.text import NEEDS

READING = Capabilities(
    max_segment_chars=240,  # about 20 s, well inside the cap on codes
    languages=("en", "zh"),
    text=NEEDS,
)


def describe(settings: StageSettings) -> Capabilities:
    return READING
