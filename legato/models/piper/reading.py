"""How the gateway reads text for a Piper voice. `legato read` imports this, so it loads no weights."""

from legato.contract.capabilities import Capabilities
from legato.contract.settings import StageSettings
from legato.contract.text import TextNeeds
from legato.models.piper.phonemes import is_plain_espeak
from legato.models.piper.voice import VoiceFiles, find_voice


def reading_of(voice: VoiceFiles) -> Capabilities:
    return Capabilities(
        max_segment_chars=400,
        voices=tuple(voice.speakers),
        language=voice.language,
        text=TextNeeds(ipa=is_plain_espeak(voice.config), region=voice.region),
    )


def describe(settings: StageSettings) -> Capabilities:
    return reading_of(find_voice(settings.model))
