"""How the gateway reads text for Kokoro. `legato read` imports this, so it loads no weights."""

from legato.contract.capabilities import Capabilities
from legato.contract.settings import StageSettings
from legato.contract.text import TextNeeds
from legato.models.kokoro import VOICES
from legato.models.kokoro.voices import VoiceFiles, dialect_of, find_voices
from legato.nn.checkpoint import find_checkpoint


def reading_of(voices: VoiceFiles) -> Capabilities:
    tags = {name: dialect_of(name).tag for name in voices.paths}
    return Capabilities(
        max_segment_chars=250,  # a segment is decoded whole, so its length sets both the memory and the wait
        voices=tuple(tags),
        voice_languages=tags,
        refused_voices=voices.refused,
        blends_voices=True,
        languages=tuple(dict.fromkeys(tag.partition("-")[0] for tag in tags.values())),
        text=TextNeeds(ipa=True),
    )


def describe(settings: StageSettings) -> Capabilities:
    return reading_of(find_voices(find_checkpoint(settings.model, [VOICES])))
