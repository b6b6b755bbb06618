"""Code2wav's model, as the shared stage loop drives it."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import numpy as np

from legato.contract.decoder import Decoded, Decoder, Feed, finite
from legato.contract.pipeline import resolve
from legato.contract.settings import StageSettings
from legato.errors import LegatoError
from legato.models.registry import find_pipeline
from legato.stage.role import Role
from legato.streaming.costs import Costs
from legato.v1 import stages_pb2 as pb
from legato_code2wav.turn import DecoderTurn, Piece, Played
from legato_code2wav.warm_up import time_decoder


class Code2WavRole(Role):
    stage = "code2wav"
    model: Decoder[Any]

    def load(self, settings: StageSettings) -> Decoder[Any]:
        decoder: Decoder[Any] = resolve(find_pipeline(settings.pipeline).decoder)(settings)
        return decoder

    def describe(self) -> pb.ConfigureResponse:
        return pb.ConfigureResponse(spec=dataclasses.asdict(self.model.spec))

    def warm_up(self, request: pb.WarmUpRequest) -> tuple[Costs, pb.WarmUpResponse]:
        return time_decoder(self.model, request.sample, self.max_rows), pb.WarmUpResponse()

    def new_turn(self, opening: pb.Open) -> DecoderTurn:
        return DecoderTurn(opening, self.model)

    def step(self, rows: Sequence[tuple[Any, Piece | None]]) -> Sequence[Played | LegatoError]:
        feeds = [Feed(slot, *piece) for slot, piece in rows if piece]
        results = map(finite, self.model.decode(feeds) if feeds else ())
        nothing = Decoded(np.empty(0, np.float32))
        return [self._played(slot, next(results) if piece else nothing) for slot, piece in rows]

    def _played(self, slot: Any, result: Decoded | LegatoError) -> Played | LegatoError:
        if isinstance(result, LegatoError):
            return result
        pcm = np.rint(np.clip(result.samples, -1, 1) * 32767).astype("<i2").tobytes()
        return Played(pcm, result.finished, 0 if result.finished else self.model.wanted(slot))
