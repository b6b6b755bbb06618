"""What Home Assistant is told of this server."""

from wyoming.info import Attribution, Info, TtsProgram, TtsVoice

from legato.version import VERSION
from legato_gateway.api.catalog import usable_voices
from legato_gateway.gateway import Gateway
from legato_gateway.request import Identity

_SHARED_LANGUAGES = ["en", "zh"]
"""Home Assistant offers a voice only for languages that it lists. Every model of several speaks these."""


async def describe_service(gateway: Gateway) -> Info:
    voices = [
        TtsVoice(
            name=voice.name,
            description=voice.name,  # the label that its user picks from
            attribution=Attribution(gateway.plan.model, url=""),
            installed=True,
            version=None,
            languages=[voice.language] if voice.language else _SHARED_LANGUAGES,
        )
        for voice in await usable_voices(gateway, Identity())
    ]
    program = TtsProgram(
        name="legato",
        description="Legato",
        attribution=Attribution("Legato", url=""),
        installed=True,
        version=VERSION,
        voices=voices,
        supports_synthesize_streaming=True,
    )
    return Info(tts=[program])
