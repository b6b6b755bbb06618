"""The gateway's process: its start, its reloads and its drain."""

import asyncio
import gc
import logging
import re
import signal
from collections import defaultdict
from collections.abc import Sequence

from legato.deploy.plan import Plan
from legato.deploy.reload import check_reload
from legato.errors import ConfigurationError, LegatoError
from legato.process.service import load_launched_plan, report
from legato.transport import listen
from legato.transport.launch import GatewayLaunch
from legato_gateway.api.ports import Ports
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.gateway import Gateway
from legato_gateway.session.utterance import text_logger

logger = logging.getLogger(__name__)

_HEALTH_EVERY_S = 0.1
_COMPLAIN_EVERY_S = 10.0
_STRAGGLERS_S = 5.0
"""Once one model is ready, the others' stages get this long to answer before the gateway says that it is."""


async def serve(launch: GatewayLaunch, stop: asyncio.Event) -> None:
    hangup = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hangup.set)
    plan = load_launched_plan(launch)
    report(launch, drain_timeout_s=plan.limits.drain_timeout_s)
    text_logger.setLevel(logging.INFO if launch.log_text else logging.WARNING)
    talkers = _by_model(plan, "talker", launch.talkers)
    code2wavs = _by_model(plan, "code2wav", launch.code2wavs)
    locks = defaultdict[str, asyncio.Lock](asyncio.Lock)
    fleets = [
        Fleet(one, talkers[one.name], code2wavs[one.name], launch.stage_token, locks) for one in plan.served
    ]
    gateway = Gateway(plan, *fleets, turn_log=launch.turn_log, unnamed_keys=launch.api_keys)
    ports = Ports(gateway, launch)

    serving = asyncio.create_task(ports.serve())
    watching = asyncio.create_task(_report_health(gateway, ports.health))
    announcing = asyncio.create_task(_announce(gateway, fleets, launch, ports))
    reloading = asyncio.create_task(_reload_at_each(hangup, launch, gateway, ports))
    vital = {serving, watching, *(asyncio.create_task(fleet.run()) for fleet in fleets)}
    vital.add(asyncio.create_task(stop.wait()))  # type: ignore[arg-type]
    pending = {*vital, announcing}
    while vital <= pending:
        done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()

    announcing.cancel()
    reloading.cancel()
    watching.cancel()
    logger.info("stopping")
    await asyncio.gather(gateway.drain(), ports.drain())
    await asyncio.gather(ports.close(), serving)


def _by_model(plan: Plan, stage: str, entries: Sequence[str]) -> dict[str, list[str]]:
    """Sort the values of `--talker` or `--code2wav` by the name of their model."""
    addresses: dict[str, list[str]] = {one.name: [] for one in plan.served}
    for entry in entries:
        named = re.fullmatch(r"([\w.-]+)=(.*)", entry)
        if (model := plan.find_model(named[1]) if named else plan) is None:
            raise ConfigurationError(f"--{stage} {entry} names no model; choose from {', '.join(addresses)}")
        addresses[model.name].append(named[2] if named else entry)
    for name, found in addresses.items():
        if not found:
            raise ConfigurationError(f"the model {name} has no {stage}: add --{stage} {name}=HOST:PORT")
    return addresses


async def _reload_at_each(
    hangup: asyncio.Event, launch: GatewayLaunch, gateway: Gateway, ports: Ports
) -> None:
    """A faulty file is refused whole. A good one is taken at once, and its new voices follow as they load."""
    loading: asyncio.Task[None] | None = None
    while await hangup.wait():
        hangup.clear()
        try:
            plan = await asyncio.to_thread(load_launched_plan, launch)
            check_reload(gateway.plan, plan)
            with ports.changing_to(plan):
                gateway.reload(plan)
        except LegatoError as error:
            logger.error("keeping the old settings: %s", error.message)
        except Exception:
            logger.exception("keeping the old settings: reading the new ones failed")
        else:
            report(launch, drain_timeout_s=plan.limits.drain_timeout_s)
            if loading:
                loading.cancel()
            loading = asyncio.create_task(_announce_reload(gateway))


async def _announce_reload(gateway: Gateway) -> None:
    if pending := gateway.pending_voices():
        logger.info("the new keys and limits apply; loading the voices %s", ", ".join(pending))
    while None in gateway.pending_voices().values():  # noqa: ASYNC110 - it spans several fleets
        await asyncio.sleep(_HEALTH_EVERY_S)
    if failed := gateway.pending_voices():
        faults = "; ".join(f"{voice}: {error}" for voice, error in failed.items())
        logger.error("the new deploy file is in force, but for voices that could not be loaded: %s", faults)
    else:
        logger.info("the new deploy file is in force")


async def _report_health(gateway: Gateway, health: listen.Health) -> None:
    clock = asyncio.get_running_loop().time
    complain_at = clock() + _COMPLAIN_EVERY_S / 4
    while True:
        await health.set(gateway.unready_reason is None)
        if clock() >= complain_at and (awaited := gateway.awaited()):
            logger.info("waiting: %s", awaited)
            complain_at = clock() + _COMPLAIN_EVERY_S
        await asyncio.sleep(_HEALTH_EVERY_S)


async def _announce(gateway: Gateway, fleets: Sequence[Fleet], launch: GatewayLaunch, ports: Ports) -> None:
    grpc_address, http_url = ports.grpc_address, ports.http_url
    logger.info("listening on %s and %s", grpc_address, http_url)
    if ports.wyoming_address:
        logger.info("Wyoming is on %s", ports.wyoming_address)
    await _started(gateway, fleets)
    gateway.check_voice_names(gateway.plan)
    gc.freeze()  # a full collection of all that was imported would stall every client
    if awaited := gateway.awaited():
        logger.warning("starting without a model: %s", awaited)
    logger.info("Legato is ready: gRPC on %s, HTTP and the playground on %s", grpc_address, http_url)
    report(launch, grpc_address=grpc_address, http_url=http_url)


async def _started(gateway: Gateway, fleets: Sequence[Fleet]) -> None:
    """Wait until some model has loaded, and no other is still loading. Raise if every model has failed."""

    def has_loaded(fleet: Fleet) -> bool:
        """A voice that has failed is not waited for."""
        voices = (setup for setup in fleet.models.setups.values() if setup.voice)
        settled = all(setup.info or (setup.error and not setup.error.retryable) for setup in voices)
        return settled and not fleet.unready_reason

    def is_loading(fleet: Fleet) -> bool:
        return all(pool.answers for pool in fleet.pools) and not (has_loaded(fleet) or fleet.failure)

    def fatal_error() -> LegatoError | None:
        # A reload can come before the start is over, and a fault in that file must not stop the gateway.
        is_fatal = gateway.plan is first_plan and all(fleet.failure for fleet in fleets)
        return fleets[0].failure if is_fatal else None

    first_plan = gateway.plan
    until = fleets[0].until  # it checks its condition at every tick, so that may be about any fleet
    await until(lambda: any(map(has_loaded, fleets)) or fatal_error())
    if error := fatal_error():
        raise error
    clock = asyncio.get_running_loop().time
    give_up_at = clock() + _STRAGGLERS_S
    await until(lambda: clock() > give_up_at or all(has_loaded(fleet) or fleet.failure for fleet in fleets))
    await until(lambda: not any(map(is_loading, fleets)))
