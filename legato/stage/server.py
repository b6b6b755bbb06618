"""A stage's gRPC server, from binding its port to draining."""

import asyncio
import contextlib
import gc
import logging
import sys
from collections.abc import AsyncIterator, Callable
from typing import Any

import grpc
import prometheus_client

from legato.errors import AuthenticationError, ConfigurationError, LegatoError, SynthesisError
from legato.stage.replica import HEARTBEAT_S, Replica
from legato.stage.role import Role
from legato.transport import listen, rpc
from legato.transport.launch import StageLaunch
from legato.transport.tasks import detach
from legato.v1 import stages_pb2 as pb
from legato.v1 import stages_pb2_grpc

logger = logging.getLogger(__name__)


class StageService(stages_pb2_grpc.StageServicer):
    """The calls that both stages have. Each service's subclass adds its own."""

    role: type[Role]
    name: str
    add_to_server: Callable[[Any, grpc.aio.Server], None]

    def __init__(self, launch: StageLaunch) -> None:
        self.replica = Replica(self.role, launch.device)
        self._token = launch.stage_token

    @contextlib.asynccontextmanager
    async def guarded(self, context: grpc.aio.ServicerContext) -> AsyncIterator[None]:
        """Check the token, and keep an error to the call that caused it."""
        try:
            if self._token and not listen.has_bearer(context, self._token):
                raise AuthenticationError("the stage token is missing or wrong; see --stage-token")
            yield
        except LegatoError as error:
            await rpc.abort(context, error)
        except Exception as error:
            logger.exception("a call failed")
            await rpc.abort(context, SynthesisError(f"the {self.role.stage} stage failed: {error}"))

    async def converse(
        self, requests: AsyncIterator[Any], context: grpc.aio.ServicerContext, reply: type
    ) -> None:
        async with (
            self.guarded(context),
            contextlib.aclosing(self.replica.converse(requests, reply)) as replies,
        ):
            async for message in replies:
                try:
                    await context.write(message)
                except (grpc.aio.InternalError, grpc.aio.UsageError):
                    return  # the gateway hung up in mid-write

    async def Configure(
        self, request: pb.ConfigureRequest, context: grpc.aio.ServicerContext
    ) -> pb.ConfigureResponse:
        async with self.guarded(context):
            # Shielded: a gateway that hangs up must not leave a model half loaded.
            return await asyncio.shield(detach(self.replica.configure(request)))

    async def WarmUp(self, request: pb.WarmUpRequest, context: grpc.aio.ServicerContext) -> pb.WarmUpResponse:
        async with self.guarded(context):
            response = await asyncio.shield(detach(self.replica.warm_up(request)))
            gc.freeze()  # a full collection of all that was loaded would stall every stream
            return response

    async def Watch(
        self, request: pb.WatchRequest, context: grpc.aio.ServicerContext
    ) -> AsyncIterator[pb.WatchResponse]:
        async with self.guarded(context):
            pass
        async for status in self.replica.watch(request.gateway_id):
            yield status


async def serve(service_type: type[StageService], launch: StageLaunch, stop: asyncio.Event) -> None:
    if not launch.stage_token and not listen.is_local(launch.address):
        raise ConfigurationError(
            f"a stage that listens on {launch.address} needs --stage-token or --stage-token-file, "
            "because whoever reaches it can make it load a model"
        )
    sys.setswitchinterval(0.001)  # the model's thread must not wait 5 ms for the interpreter
    service = service_type(launch)
    server = grpc.aio.server(options=rpc.SERVER_OPTIONS)
    stages_pb2_grpc.add_StageServicer_to_server(service, server)
    service_type.add_to_server(service, server)
    health = listen.Health(server, ["legato.v1.Stage", service.name])
    listen.add_port(server, launch.address, "--port")
    if launch.metrics_port:
        try:
            prometheus_client.start_http_server(launch.metrics_port, launch.metrics_host)
        except OSError as error:
            address = rpc.join_address(launch.metrics_host, launch.metrics_port)
            raise listen.cannot_listen(address, "--metrics-port", error) from error
    await health.set(False)
    await server.start()
    logger.info("listening on %s", launch.address)

    replica, clock = service.replica, asyncio.get_running_loop().time
    stop_by = None
    while stop_by is None or (replica.streams and clock() < stop_by):
        if stop.is_set() and stop_by is None:
            replica.draining, stop_by = True, clock() + launch.drain_timeout_s
            continue
        state = replica.status().state
        await health.set(state == pb.REPLICA_STATE_READY)
        if replica.failure.done():
            replica.failure.result()
        await asyncio.wait([replica.failure], timeout=HEARTBEAT_S)
    await server.stop(None)
    with contextlib.suppress(TimeoutError):
        await asyncio.wait_for(replica.unload(), 5)
