"""The names of models and voices that the doors offer."""

from dataclasses import dataclass

from legato.deploy.plan import Plan
from legato.errors import NotFoundError
from legato_gateway.gateway import Gateway
from legato_gateway.request import Identity

OPENAI_MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")


@dataclass(frozen=True)
class ListedVoice:
    name: str
    language: str
    """Empty if it speaks several."""
    description: str = ""
    created_at: int = 0
    editable: bool = False
    private: bool = False


def model_names(plan: Plan) -> list[str]:
    return list(dict.fromkeys((plan.model, plan.pipeline, *plan.model_aliases, *OPENAI_MODELS)))


def check_model(name: str, plan: Plan, param: str) -> None:
    names = model_names(plan)
    if name and name.lower() not in map(str.lower, names):
        raise NotFoundError(
            f"the model {name[:100]!r} is not served here; use one of {', '.join(names)}", param=param
        )


async def usable_voices(gateway: Gateway, who: Identity) -> list[ListedVoice]:
    """For clients that make their user pick from a list: each of these can speak."""
    model = gateway.model.capabilities
    stored = await gateway.stored_voices(who) if model.max_speaker_clips else []
    built_in = model.voices or (() if model.needs_reference else ("default",))
    return [
        *(ListedVoice(name, gateway.language_of(name)) for name in built_in),
        *(
            ListedVoice(
                voice.name,
                gateway.language_of(voice.name),
                voice.description,
                voice.created_at,
                editable=who.admin or bool(voice.owner),
                private=bool(voice.owner),
            )
            for voice in stored
        ),
    ]
