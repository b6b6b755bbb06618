"""The models that one pair of stages holds for this gateway: the plan's `model`, and its further voices."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field

from legato.contract.capabilities import Capabilities
from legato.contract.frames import FrameSpec
from legato.deploy.plan import VoiceModel
from legato.errors import LegatoError
from legato.streaming.estimates import SpeakingRate
from legato.transport import wire
from legato.v1 import stages_pb2 as pb

MAIN = ""
"""The id of the plan's `model`."""


@dataclass(frozen=True)
class ModelInfo:
    """What the gateway knows of a model that has loaded."""

    spec: FrameSpec
    capabilities: Capabilities
    id: str = MAIN
    rate: SpeakingRate = field(default_factory=SpeakingRate, compare=False)


@dataclass
class ModelSetup:
    """What setting up has shown of a model so far. Each stage's warm-up needs something from the other."""

    id: str = MAIN
    voice: pb.VoiceModel | None = None
    spec: pb.FrameSpec | None = None
    capabilities: pb.Capabilities | None = None
    sample: pb.Sample | None = None
    info: ModelInfo | None = None
    """Known from when speech could first be made."""
    error: LegatoError | None = None
    """Why a replica last failed to set it up."""

    def describe(self, description: pb.ConfigureResponse) -> None:
        if description.HasField("spec"):
            self.spec = description.spec
        else:
            self.capabilities = description.capabilities

    def complete(self) -> None:
        if self.spec is not None and self.capabilities is not None:
            self.info = ModelInfo(
                wire.unpack_record(self.spec, FrameSpec),
                wire.unpack_record(self.capabilities, Capabilities),
                self.id,
                self.info.rate if self.info else SpeakingRate(),
            )


class Models:
    """The models that should be loaded, by id: each for as long as a plan or an utterance holds it."""

    def __init__(self) -> None:
        self.setups = {MAIN: ModelSetup()}
        self._holds = Counter({MAIN: 1})

    def add(self, voice: VoiceModel) -> ModelSetup:
        """Hold a voice. Its id is a hash of its settings, so gateways that share a replica share it too."""
        message = pb.VoiceModel(model=voice.model, options_json=json.dumps(voice.options, sort_keys=True))
        model_id = hashlib.sha256(f"{message.model}\0{message.options_json}".encode()).hexdigest()[:16]
        self.hold(model_id)
        return self.setups.setdefault(model_id, ModelSetup(model_id, message))

    def hold(self, model_id: str) -> None:
        self._holds[model_id] += 1

    def release(self, model_id: str) -> None:
        self._holds[model_id] -= 1
        if not self._holds[model_id]:
            del self._holds[model_id], self.setups[model_id]
