"""How the gateway reads text for VoxCPM2. `legato read` imports this, so it needs no torch."""

from legato.contract.capabilities import Capabilities
from legato.contract.settings import StageSettings
from legato.models.voxcpm2.text import NEEDS

READING = Capabilities(max_segment_chars=500, invents_voice=True, text=NEEDS)


def describe(settings: StageSettings) -> Capabilities:
    return READING
