"""How the gateway reads text for VoxCPM2. `legato read` imports this, so it needs no torch."""

from legato.contract.capabilities import Capabilities
from legato.contract.settings import StageSettings
from legato.models.voxcpm2.text import NEEDS

_LANGUAGES = "en zh ar da de el es fi fr he hi id it ja km ko lo ms my nb nl pl pt ru sv sw th tl tr vi"
READING = Capabilities(
    max_segment_chars=500, languages=tuple(_LANGUAGES.split()), invents_voice=True, text=NEEDS
)


def describe(settings: StageSettings) -> Capabilities:
    return READING
