"""Where an utterance can be spoken."""

from dataclasses import dataclass

from legato.deploy.plan import Plan
from legato_gateway.fleet.models import ModelInfo
from legato_gateway.request import SpeechOptions
from legato_gateway.session.admission import Admission
from legato_gateway.voices.resolver import Voices


@dataclass(frozen=True)
class Target:
    """A model that can speak a request, with the parts of its deployment that an utterance needs."""

    plan: Plan
    model: ModelInfo
    options: SpeechOptions
    """The request's options, checked against this model and with the language settled."""
    admission: Admission
    voices: Voices
