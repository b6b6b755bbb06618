"""Chooses the model that speaks a request, and the one that takes over if that has no room."""

import contextlib
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from legato.contract.capabilities import Capabilities
from legato.deploy.plan import Plan
from legato.errors import LegatoError
from legato.text.language import Language
from legato_gateway.deployment import Deployment
from legato_gateway.options import speaks, stated_language
from legato_gateway.request import Identity, SpeechOptions
from legato_gateway.session.target import Target
from legato_gateway.voices.file import SHARED

_ANY_MODEL = Capabilities(0)


class OfferedVoice(NamedTuple):
    """A voice that a listing shows, with the model that speaks it."""

    name: str
    model: str
    capabilities: Capabilities

    @property
    def language(self) -> str:
        """Empty if it speaks several."""
        return self.capabilities.voice_languages.get(self.name) or self.capabilities.language


class Router:
    """From a request's model, voice, language and key to the targets to try, in order.

    The choice never depends on load, and asks no stage, so the same request always has the same first choice.
    """

    def __init__(self, plan: Plan, deployments: Sequence[Deployment]) -> None:
        self.plan, self._deployments = plan, deployments

    def among(self, model: str) -> Sequence[Deployment]:
        """The deployment that has this name, or all of them if none has."""
        named = self.plan.find_model(model) if model and self.plan.models else None
        return [one for one in self._deployments if one.name == named.name] if named else self._deployments

    def route(self, options: SpeechOptions) -> list[Target]:
        """The first choice, and then the overflow model if it may speak this request."""
        deployment, options = self.choose(options)
        first = deployment.target(options)
        with contextlib.suppress(LegatoError):  # the overflow model lacks an option, or has not loaded
            if second := self._overflow(deployment, first):
                return [first, second]
        return [first]

    def choose(self, options: SpeechOptions) -> tuple[Deployment, SpeechOptions]:
        """The first choice, and the options with the voice's name as that deployment knows it."""
        choices, who = self.among(options.model), options.caller.identity
        home = choices[0]
        if len(choices) == 1 and not options.language:
            return home, options
        if options.has_own_voice:
            return self.cloning(options.model) or home, options
        names = home.names
        is_default, name = names.is_default(who, options.voice), names.unalias(options.voice)
        chosen = home, options.voice
        if len(choices) > 1 and not names.has(who, name):
            # The main file's aliases and `default_voice` may name a voice of any model.
            if other := _having(choices[1:], who, name):
                return other, replace(options, voice=name)
            default = home.plan.default_voice
            if is_default and not names.has(who, default) and (other := _having(choices[1:], who, default)):
                chosen = other, default
            elif not names.identify(
                who, options.voice
            ):  # a model that has not loaded may turn out to have it
                chosen = next((one for one in choices if not one.fleet.model), home), options.voice
        if is_default and options.language:
            chosen = _by_language(choices, chosen, who, options.language)
        return chosen[0], replace(options, voice=chosen[1])

    def cloning(self, model: str = "") -> Deployment | None:
        """The deployment that speaks stored voices and recordings."""
        return next((one for one in self.among(model) if one.capabilities.max_speaker_clips), None)

    def built_in_voices(self, model: str = "") -> list[OfferedVoice]:
        """Of the models that have loaded. Raises if none has. A name that two have is the earlier one's."""
        choices, voices = self.among(model), dict[str, OfferedVoice]()
        for one in [one for one in choices if one.fleet.model] or choices:
            one.model_of("")
            for name in one.built_in_voices():
                voices.setdefault(
                    name.casefold(), OfferedVoice(name, one.name, one.model_of(name).capabilities)
                )
        return list(voices.values())

    def _overflow(self, deployment: Deployment, first: Target) -> Target | None:
        rule, options, who = self.plan.overflow, first.options, first.options.caller.identity
        if not (rule and options.overflow) or rule.to == deployment.name:
            return None
        if options.references or options.speaker_embedding:
            return None
        if (voice := deployment.names.identify(who, options.voice)) is None:
            return None
        # Two keys may each have a voice of one name, so the map's names never mean a key's own voice.
        keys = [options.voice, voice.name] if voice.owner in (None, SHARED) else []
        is_default = deployment.names.is_default(who, options.voice) or (
            bool(keys) and voice.name.casefold() == deployment.plan.default_voice.casefold()
        )
        keys += ["default", "*"] if is_default else ["*"]
        mapped = [rule.voices[key] for key in map(str.casefold, keys) if key in rule.voices]
        if not (mapped or is_default):
            return None
        language = options.language or first.model.capabilities.language
        other, options = self.choose(
            replace(options, model=rule.to, voice=mapped[0] if mapped else "", language=language)
        )
        stand_in = other.names.identify(who, options.voice)
        second = other.target(options)
        if not stand_in or stand_in.owner not in (None, SHARED):
            return None
        if not speaks(second.model.capabilities, language):
            return None
        if not options.max_new_tokens and not options.initial_chunk_frames:
            return second
        # These two count the first model's frames.
        ratio = first.model.spec.frame_s / second.model.spec.frame_s
        cap = options.max_new_tokens and min(math.ceil(options.max_new_tokens * ratio), 2**31 - 1)
        return replace(second, options=replace(second.options, max_new_tokens=cap, initial_chunk_frames=None))


def _having(deployments: Sequence[Deployment], who: Identity, name: str) -> Deployment | None:
    return next((one for one in deployments if one.names.has(who, one.names.unalias(name))), None)


def _by_language(
    choices: Sequence[Deployment], default: tuple[Deployment, str], who: Identity, language: str
) -> tuple[Deployment, str]:
    """The default voice if it speaks the language, or else the first that does, of that region if any."""

    def capabilities(deployment: Deployment, asked: str) -> Capabilities:
        voice = deployment.names.identify(who, asked)
        return deployment.model_of(voice.name if voice else "").capabilities

    tag = stated_language(language, _ANY_MODEL)
    if speaks(capabilities(*default), tag):
        return default
    able = [
        (one, voice)
        for one in choices
        if one.fleet.model
        for voice in ([] if one.capabilities.needs_reference and not one.plan.default_voice else [""])
        + one.built_in_voices()
        if speaks(capabilities(one, voice), tag)
    ]
    region = Language.parse(tag).region
    return min(
        able, key=lambda pair: bool(region) and capabilities(*pair).text.region != region, default=default
    )
