"""The features that a talker declares, so that no service has to name a model."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from legato.contract.blends import is_blend, parse_blend, split_blend
from legato.contract.text import TextNeeds
from legato.errors import InvalidRequestError, NotFoundError


@dataclass(frozen=True)
class Capabilities:
    """What a talker accepts. The gateway refuses anything else by name."""

    max_segment_chars: int
    """Longest segment, in Latin characters. A CJK character counts as three."""
    voices: tuple[str, ...] = ()
    """Built-in voices."""
    voice_languages: Mapping[str, str] = field(default_factory=dict)
    """Tags such as `en-GB`, if each built-in voice has a language of its own. The first of `voices` is then
    the default."""
    refused_voices: Mapping[str, str] = field(default_factory=dict)
    """Voices that the makers ship and Legato cannot speak, each with the reason."""
    blends_voices: bool = False
    """A name may mix built-in voices, as `blends.py` says. It speaks the language of the first."""
    open_voice_names: bool = False
    """The model knows names that it cannot list, so any name is passed on."""
    max_speaker_clips: int = 0
    """0 if the model cannot clone; above 1 if it speaks dialogues."""
    needs_reference: bool = False
    speaker_embedding_width: int = 0
    instructions: bool = False
    native_speed: bool = False
    """If not, the gateway stretches the audio and `speed` reaches the talker as 1."""
    fastest_native_speed: float = 0.0
    """The gateway stretches the audio for any speed beyond this. 0 means no limit."""
    params: tuple[str, ...] = ()
    """Keys of `extra_params` that the talker reads."""
    audio_params: tuple[str, ...] = ()
    """Keys of `extra_params` that hold audio. Each reaches `prepare_voice` as a clip with that role."""
    tags: tuple[str, ...] = ()
    """Markup of the model's own, such as `[breath]`, that text clean-up must leave."""
    language: str = ""
    """The one language that the model speaks, such as `en`; empty if it speaks several."""
    languages: tuple[str, ...] = ()
    """If it speaks several, those that its makers list. It is offered for these, and refuses no other."""
    segment_gap_s: float = 0.0
    """The pause that the model's makers put between sentences; 0 takes Legato's default."""
    invents_voice: bool = False
    """Given no voice, the model makes up another for each segment, so the gateway makes few cuts."""
    text: TextNeeds = field(default_factory=TextNeeds)

    @property
    def spoken_languages(self) -> tuple[str, ...]:
        """Its one language or its several. Empty if it declares none."""
        return (self.language,) if self.language else self.languages

    def built_in_voice(self, name: str) -> str | None:
        """Return a built-in voice or a blend as the talker spells it, or None if `name` is neither.

        Raises for a voice that is refused by name, and for a faulty blend.
        """
        if found := self._listed_voice(name):
            return found
        if not self.blends_voices or not (is_blend(name) or self._leading_voice(name)):
            return None
        spelled = {}
        for voice, _ in parse_blend(name):
            if (found := self._listed_voice(voice)) is None:
                raise NotFoundError(f"unknown voice {voice[:100]!r} in the blend", param="voice")
            spelled[voice] = found
        return re.sub(r"\w+", lambda word: spelled.get(word[0], word[0]), name)

    def for_voice(self, name: str) -> Capabilities:
        """Return these with the language of a voice or blend. Any other name stands for the default voice."""
        if not self.voice_languages:
            return self
        language, _, region = self.voice_languages[self._leading_voice(name) or self.voices[0]].partition("-")
        return replace(self, language=language, text=replace(self.text, region=region))

    def _listed_voice(self, name: str) -> str | None:
        if reason := self.refused_voices.get(name.lower()):
            raise InvalidRequestError(f"the voice {name!r} is not served: {reason}", param="voice")
        return next((voice for voice in self.voices if voice.casefold() == name.casefold()), None)

    def _leading_voice(self, name: str) -> str | None:
        first = terms[0][0] if (terms := split_blend(name)) else name
        return next((voice for voice in self.voices if voice.casefold() == first.casefold()), None)
