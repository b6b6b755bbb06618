"""The models that the stages hold for this gateway: the deploy file's own, and its further voices."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field

from legato.contract.capabilities import Capabilities
from legato.contract.frames import FrameSpec
from legato.deploy.plan import VoiceModel
from legato.streaming.estimates import SpeakingRate
from legato.transport import wire
from legato.v1 import stages_pb2 as pb

MAIN = ""
"""The id of the deploy file's `model`."""


@dataclass(frozen=True)
class ModelInfo:
    spec: FrameSpec
    capabilities: Capabilities
    id: str = MAIN
    rate: SpeakingRate = field(default_factory=SpeakingRate, compare=False)


@dataclass
class ModelSetup:
    """What setting up has shown of a model so far. Each stage's warm-up needs something from the other."""

    spec: pb.FrameSpec | None = None
    capabilities: pb.Capabilities | None = None
    sample: pb.Sample | None = None
    info: ModelInfo | None = None
    """Known from when speech could first be made."""

    def describe(self, description: pb.ConfigureResponse) -> None:
        if description.HasField("spec"):
            self.spec = description.spec
        else:
            self.capabilities = description.capabilities

    def complete(self, model_id: str) -> None:
        if self.spec is not None and self.capabilities is not None:
            spec, rate = (
                wire.unpack_record(self.spec, FrameSpec),
                self.info.rate if self.info else SpeakingRate(),
            )
            self.info = ModelInfo(spec, wire.unpack_record(self.capabilities, Capabilities), model_id, rate)


class Models:
    """A voice stays loaded for as long as the plan, or any stream that began under an older one, holds it."""

    def __init__(self) -> None:
        self.findings = {MAIN: ModelSetup()}
        self.voices: dict[str, pb.VoiceModel] = {}
        self._holds = Counter({MAIN: 1})

    def add(self, voice: VoiceModel) -> str:
        """Hold a voice, and return its id."""
        message = pb.VoiceModel(model=voice.model, options_json=json.dumps(voice.options, sort_keys=True))
        model_id = hashlib.sha256(f"{message.model}\0{message.options_json}".encode()).hexdigest()[:16]
        self.voices[model_id] = message
        self.findings.setdefault(model_id, ModelSetup())
        self.hold(model_id)
        return model_id

    def hold(self, model_id: str) -> None:
        self._holds[model_id] += 1

    def release(self, model_id: str) -> None:
        self._holds[model_id] -= 1
        if not self._holds[model_id]:
            del self._holds[model_id], self.voices[model_id], self.findings[model_id]
