"""The talker's gRPC calls."""

import asyncio
from typing import cast

import grpc
import numpy as np

from legato.cache import BoundedCache
from legato.contract.voices import Clip, VoiceSource
from legato.errors import InvalidRequestError
from legato.stage.server import StageService
from legato.transport import wire
from legato.transport.launch import StageLaunch
from legato.v1 import stages_pb2 as pb
from legato.v1 import stages_pb2_grpc
from legato_talker.role import TalkerRole

_PREPARED_CACHE_BYTES = 128 << 20


class TalkerService(StageService, stages_pb2_grpc.TalkerServicer):
    role = TalkerRole

    def __init__(self, launch: StageLaunch) -> None:
        super().__init__(launch)
        # One at a time, and beside the model's thread, so that running turns go on.
        self._voice_thread = self.replica.threads.pool("voice")
        asyncio.get_running_loop().set_default_executor(self.replica.threads.pool("prompt", size=None))
        self._prepared: BoundedCache[pb.PrepareVoiceResponse] = BoundedCache(_PREPARED_CACHE_BYTES)

    def add_to(self, server: grpc.aio.Server) -> list[str]:
        stages_pb2_grpc.add_TalkerServicer_to_server(self, server)
        return [*super().add_to(server), "legato.v1.Talker"]

    async def PrepareVoice(
        self, request: pb.PrepareVoiceRequest, context: grpc.aio.ServicerContext
    ) -> pb.PrepareVoiceResponse:
        async with self.guarded(context):
            role, _ = self.replica.serving(request.configuration_id)
            return await asyncio.wrap_future(
                self._voice_thread.submit(self._prepare, cast(TalkerRole, role), request)
            )

    def _prepare(self, role: TalkerRole, request: pb.PrepareVoiceRequest) -> pb.PrepareVoiceResponse:
        key = f"{request.configuration_id}/{request.voice_key}"
        if (response := self._prepared.get(key)) is None:
            embedding = np.array(request.speaker_embedding, np.float32) if request.speaker_embedding else None
            voice = role.model.prepare_voice(VoiceSource([_clip(clip) for clip in request.clips], embedding))
            response = pb.PrepareVoiceResponse(
                talker=wire.pack_arrays(voice.talker), decoder=wire.pack_arrays(voice.decoder)
            )
            self._prepared.put(key, response, response.ByteSize())
        return response


def _clip(message: pb.Clip) -> Clip:
    samples = wire.unpack_tensor(message.samples)
    if samples.dtype != np.float32 or samples.ndim != 1 or not message.sample_rate:
        raise InvalidRequestError("a clip needs float32 mono samples and their rate")
    return Clip(samples, message.sample_rate, message.transcript, message.role)
