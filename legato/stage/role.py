"""What sets one stage apart from the other."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from legato.contract.model import Model
from legato.contract.settings import StageSettings
from legato.stage.call import Call
from legato.streaming.costs import Costs
from legato.v1 import stages_pb2 as pb


class Role(ABC):
    """A loaded model. Made and called on the model's thread, except for `new_call`."""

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
    def new_call(self, opening: pb.Open) -> Call: ...

    @abstractmethod
    def step(self, rows: Sequence[tuple[Any, Any]]) -> Sequence[Any]:
        """Run slots, each with its call's `work`. Gives each its result or its `LegatoError`.

        The work is None for a slot that was opened while its call was not ready.
        """
