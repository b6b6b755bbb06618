"""The names of models and voices that the APIs list."""

import contextlib
from dataclasses import dataclass
from typing import Any

from legato.deploy.plan import Plan
from legato.errors import NotFoundError, UnavailableError
from legato_gateway.gateway import Gateway, OfferedVoice, fold_name
from legato_gateway.request import Identity

OPENAI_MODELS = ("tts-1", "tts-1-hd", "gpt-4o-mini-tts")


@dataclass(frozen=True)
class ListedVoice:
    """A voice as a listing shows it."""

    name: str
    language: str
    """Empty if it speaks several."""
    languages: tuple[str, ...]
    """Its one language or its several. Empty if its model declares none."""
    model: str
    description: str = ""
    created_at: int = 0
    editable: bool = False
    private: bool = False


def model_names(plan: Plan) -> list[str]:
    """Model by model, and then OpenAI's."""
    names = plan.model_names()
    own = (name for model in plan.served for name in names if names[name] is model)
    return list(dict.fromkeys((*own, *OPENAI_MODELS)))


def check_model(name: str, plan: Plan, param: str) -> None:
    names = model_names(plan)
    if name and name.lower() not in map(str.lower, names):
        raise NotFoundError(
            f"the model {name[:100]!r} is not served here; use one of {', '.join(names)}", param=param
        )


async def usable_voices(gateway: Gateway, who: Identity) -> list[ListedVoice]:
    """For clients that make their user pick from a list: each of these can speak."""
    built_in, cloner = gateway.built_in_voices(), gateway.cloning_model()
    with contextlib.suppress(UnavailableError):  # another model may have loaded before the first
        first = gateway.model_info().capabilities
        if not (first.voices or first.needs_reference):
            built_in.insert(0, OfferedVoice("default", gateway.plan.name, first))
    voices = [_listed(voice) for voice in built_in]
    for voice in await gateway.stored_voices(who) if cloner else []:
        rights = {"editable": who.admin or bool(voice.owner), "private": bool(voice.owner)}
        assert cloner is not None
        offered = cloner._replace(name=voice.name)
        voices.append(_listed(offered, description=voice.description, created_at=voice.created_at, **rights))
    return voices


async def find_voice(gateway: Gateway, who: Identity, name: str, param: str) -> ListedVoice:
    for voice in await usable_voices(gateway, who):
        if fold_name(voice.name) == fold_name(name):
            return voice
    raise NotFoundError(f"unknown voice {name[:100]!r}", param=param)


def _listed(voice: OfferedVoice, **details: Any) -> ListedVoice:
    languages = (voice.language,) if voice.language else voice.capabilities.spoken_languages
    return ListedVoice(voice.name, voice.language, languages, voice.model, **details)
