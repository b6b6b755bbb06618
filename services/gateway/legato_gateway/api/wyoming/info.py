"""What Home Assistant is told of this server."""

from wyoming.info import Attribution, Info, TtsProgram, TtsVoice

from legato.version import VERSION
from legato_gateway.api.catalog import usable_voices
from legato_gateway.gateway import Gateway
from legato_gateway.request import Identity

_UNDECLARED_LANGUAGES = ("en",)
"""Home Assistant offers a voice only for languages that it lists, so a model that declares none needs one."""


async def describe_service(gateway: Gateway) -> Info:
    voices = [
        TtsVoice(
            name=voice.name,
            description=voice.name,  # the label that its user picks from
            attribution=Attribution(gateway.plan.model, url=""),
            installed=True,
            version=None,
            languages=list(voice.languages or _UNDECLARED_LANGUAGES),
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
