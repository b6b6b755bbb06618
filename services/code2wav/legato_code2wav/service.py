"""Code2wav's gRPC calls."""

from collections.abc import AsyncIterator

import grpc

from legato.stage.server import StageService
from legato.v1 import stages_pb2 as pb
from legato.v1 import stages_pb2_grpc
from legato_code2wav.role import Code2WavRole


class Code2WavService(StageService, stages_pb2_grpc.Code2WavServicer):
    role = Code2WavRole
    name = "legato.v1.Code2Wav"
    add_to_server = staticmethod(stages_pb2_grpc.add_Code2WavServicer_to_server)

    async def Decode(
        self, requests: AsyncIterator[pb.DecodeRequest], context: grpc.aio.ServicerContext
    ) -> None:
        await self.converse(requests, context, pb.DecodeResponse)
