"""A stage's gRPC server, from binding its port to draining."""

import asyncio
import contextlib
import gc
import logging
import sys
from collections.abc import AsyncIterator, Callable

import grpc
import prometheus_client

from legato.errors import AuthenticationError, ConfigurationError, LegatoError, SynthesisError
from legato.stage.link import Link
from legato.stage.replica import HEARTBEAT_S, Replica
from legato.stage.role import Role
from legato.transport import listen, rpc
from legato.transport.exchange import GATEWAY_KEY, RELEASE, RELEASE_KEY
from legato.transport.launch import StageLaunch
from legato.transport.tasks import detach
from legato.v1 import stages_pb2 as pb
from legato.v1 import stages_pb2_grpc

logger = logging.getLogger(__name__)


class StageService(stages_pb2_grpc.StageServicer):
    """The calls that both stages have. Each service's subclass adds its own."""

    role: type[Role]

    def __init__(self, launch: StageLaunch) -> None:
        self.replica = Replica(self.role, launch)
        self._token = launch.stage_token

    @contextlib.asynccontextmanager
    async def guarded(self, context: grpc.aio.ServicerContext) -> AsyncIterator[str]:
        """Check the token and the release, give the caller's id, and keep an error to its own call."""
        headers = dict(context.invocation_metadata() or ())
        try:
            if self._token and not listen.has_bearer(context, self._token):
                raise AuthenticationError("the stage token is missing or wrong; see --stage-token")
            if (release := headers.get(RELEASE_KEY, "an older one")) != RELEASE:
                raise ConfigurationError(
                    f"this {self.role.stage} is of release {RELEASE}, and the gateway is of {release}: "
                    "all three services must be of one release"
                )
            yield str(headers.get(GATEWAY_KEY, ""))
        except LegatoError as error:
            await rpc.abort(context, error)
        except Exception as error:
            logger.exception("a call failed")
            await rpc.abort(context, SynthesisError(f"the {self.role.stage} stage failed: {error}"))

    def add_to(self, server: grpc.aio.Server) -> list[str]:
        """Returns the names of the gRPC services."""
        stages_pb2_grpc.add_StageServicer_to_server(self, server)
        return ["legato.v1.Stage"]

    async def Configure(
        self, request: pb.ConfigureRequest, context: grpc.aio.ServicerContext
    ) -> pb.ConfigureResponse:
        async with self.guarded(context) as gateway_id:
            # Shielded: a gateway that hangs up must not leave a model half loaded.
            return await asyncio.shield(detach(self.replica.configure(request, gateway_id)))

    async def WarmUp(self, request: pb.WarmUpRequest, context: grpc.aio.ServicerContext) -> pb.WarmUpResponse:
        async with self.guarded(context):
            response = await asyncio.shield(detach(self.replica.warm_up(request)))
            gc.freeze()  # a full collection of all that was loaded would stall every turn
            return response

    async def Exchange(
        self, requests: AsyncIterator[pb.ExchangeRequest], context: grpc.aio.ServicerContext
    ) -> None:
        async with self.guarded(context) as gateway_id:
            with contextlib.suppress(grpc.aio.InternalError, grpc.aio.UsageError):  # it hung up in mid-write
                await Link(self.replica, gateway_id).run(requests, context.write)


async def serve(
    service_type: Callable[[StageLaunch], StageService], launch: StageLaunch, stop: asyncio.Event
) -> None:
    if not launch.stage_token and not listen.is_local(launch.address):
        raise ConfigurationError(
            f"a stage that listens on {launch.address} needs --stage-token or --stage-token-file, "
            "because whoever reaches it can make it load a model"
        )
    sys.setswitchinterval(0.001)  # the model's thread must not wait 5 ms for the interpreter
    service = service_type(launch)
    server = grpc.aio.server(options=rpc.SERVER_OPTIONS)
    health = listen.Health(server, service.add_to(server))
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
