"""What sets one stage apart from the other."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from legato.contract.model import Model
from legato.contract.settings import StageSettings
from legato.stage.turn import StageTurn
from legato.streaming.costs import Costs
from legato.v1 import stages_pb2 as pb


class Role(ABC):
    """A loaded model. Made and called on the model's thread, except for `new_turn`."""

    stage: ClassVar[str]
    model: Model[Any]

    def __init__(self, settings: StageSettings) -> None:
        self.model = self.load(settings)
        self.max_rows = min(self.model.max_rows or settings.max_num_seqs, settings.max_num_seqs)

    @abstractmethod
    def load(self, settings: StageSettings) -> Model[Any]: ...

    @abstractmethod
    def describe(self) -> pb.ConfigureResponse: ...

    @abstractmethod
    def warm_up(self, request: pb.WarmUpRequest) -> tuple[Costs, pb.WarmUpResponse]: ...

    @abstractmethod
    def new_turn(self, opening: pb.Open) -> StageTurn: ...

    @abstractmethod
    def step(self, rows: Sequence[tuple[Any, Any]]) -> Sequence[Any]:
        """Run slots, each with its turn's `work`. Gives each its result or its `LegatoError`.

        The work is None for a slot that was opened while its turn was not ready.
        """
