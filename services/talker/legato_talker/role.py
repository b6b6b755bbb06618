"""The talker's model, as the shared stage loop drives it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

from legato.contract.frames import FrameSpec
from legato.contract.pipeline import resolve
from legato.contract.settings import StageSettings
from legato.contract.talker import Spoken, Talker
from legato.errors import LegatoError
from legato.models.registry import find_pipeline
from legato.stage.role import Role
from legato.streaming.costs import Costs
from legato.transport import wire
from legato.v1 import stages_pb2 as pb
from legato_talker.turn import TalkerTurn
from legato_talker.warm_up import time_talker


class TalkerRole(Role):
    stage = "talker"
    model: Talker[Any, Any]
    _spec: FrameSpec

    def load(self, settings: StageSettings) -> Talker[Any, Any]:
        talker: Talker[Any, Any] = resolve(find_pipeline(settings.pipeline).talker)(settings)
        return talker

    def describe(self) -> pb.ConfigureResponse:
        return pb.ConfigureResponse(capabilities=dataclasses.asdict(self.model.capabilities))

    def warm_up(self, request: pb.WarmUpRequest) -> tuple[Costs, pb.WarmUpResponse]:
        self._spec = wire.unpack_record(request.spec, FrameSpec)
        costs, sample = time_talker(self.model, self._spec, self.max_rows)
        return costs, pb.WarmUpResponse(sample=sample)

    def new_turn(self, opening: pb.Open) -> TalkerTurn:
        return TalkerTurn(opening, self.model, self._spec)

    def step(self, rows: Sequence[tuple[Any, int]]) -> Sequence[Spoken | LegatoError]:
        return self.model.step(rows)
