"""How the gateway reads text for CosyVoice3. `legato read` imports this, so it needs no torch."""

from legato.contract.capabilities import Capabilities
from legato.contract.settings import StageSettings
from legato.models.cosyvoice3.text import NEEDS

READING = Capabilities(
    max_segment_chars=240,  # the makers' 80 Chinese characters
    languages=("en", "zh", "de", "es", "fr", "it", "ja", "ko", "ru"),
    text=NEEDS,
)


def describe(settings: StageSettings) -> Capabilities:
    return READING
