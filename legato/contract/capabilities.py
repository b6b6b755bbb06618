"""What a talker says of itself, so that no service need name a model."""

from __future__ import annotations

from dataclasses import dataclass, field

from legato.contract.text import TextNeeds


@dataclass(frozen=True)
class Capabilities:
    """What a talker accepts. The gateway refuses anything else by name."""

    max_segment_chars: int
    """Longest segment, in Latin characters. A CJK character counts as three."""
    voices: tuple[str, ...] = ()
    """Built-in voices."""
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
