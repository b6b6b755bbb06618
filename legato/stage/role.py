"""What sets one stage apart from the other."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar

from legato.contract.model import Model
from legato.contract.settings import StageSettings
from legato.stage.stream import Stream
from legato.streaming.costs import Costs
from legato.v1 import stages_pb2 as pb


class Role(ABC):
    """A loaded model. Made and called on the model's thread, except for `new_stream`."""

    stage: ClassVar[str]
    model: Model[Any]

    @abstractmethod
    def __init__(self, settings: StageSettings) -> None: ...

    @abstractmethod
    def describe(self) -> pb.ConfigureResponse: ...

    @abstractmethod
    def warm_up(self, request: pb.WarmUpRequest) -> tuple[Costs, pb.WarmUpResponse]: ...

    @abstractmethod
    def new_stream(self, opening: pb.Open) -> Stream: ...

    @abstractmethod
    def step(self, rows: Sequence[tuple[Any, Any]]) -> Sequence[Any]:
        """Run slots, each with its stream's `work`. Gives each its result or its `LegatoError`."""
