"""The gateway's process: its start, its reloads and its drain."""

import asyncio
import dataclasses
import gc
import json
import logging
import os
import signal

from legato.deploy import load_plan
from legato.deploy.plan import Plan
from legato.deploy.reload import check_reload
from legato.errors import LegatoError
from legato.transport import listen
from legato.transport.launch import GatewayLaunch
from legato_gateway.api.ports import Ports
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.gateway import Gateway
from legato_gateway.session.utterance import text_logger

logger = logging.getLogger(__name__)

_HEALTH_EVERY_S = 0.1
_COMPLAIN_EVERY_S = 10.0


async def serve(launch: GatewayLaunch, stop: asyncio.Event) -> None:
    hangup = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, hangup.set)
    plan = _read_plan(launch)
    text_logger.setLevel(logging.INFO if launch.log_text else logging.WARNING)
    fleet = Fleet(plan, launch.talkers, launch.code2wavs, launch.stage_token)
    gateway = Gateway(plan, fleet, launch.turn_log, launch.api_keys)
    ports = Ports(gateway, launch)

    serving = asyncio.create_task(ports.serve())
    managing = asyncio.create_task(fleet.run())
    watching = asyncio.create_task(_report_health(gateway, ports.health))
    announcing = asyncio.create_task(_announce(gateway, fleet, launch, ports))
    reloading = asyncio.create_task(_reload_at_each(hangup, launch, gateway, ports))
    stopping = asyncio.create_task(stop.wait())
    pending = {serving, managing, watching, announcing, stopping}
    while {serving, managing, watching, stopping} <= pending:
        done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()

    announcing.cancel()
    reloading.cancel()
    watching.cancel()
    logger.info("stopping")
    await asyncio.gather(gateway.drain(), ports.drain())
    await asyncio.gather(ports.close(), serving)


def _read_plan(launch: GatewayLaunch) -> Plan:
    plan = load_plan(
        launch.deploy,
        model=launch.model,
        device=launch.device,
        async_chunk=launch.async_chunk,
        stage_overrides=launch.stage_overrides,
    )
    return dataclasses.replace(plan, voices_dir=launch.voices_dir or plan.voices_dir)


async def _reload_at_each(
    hangup: asyncio.Event, launch: GatewayLaunch, gateway: Gateway, ports: Ports
) -> None:
    """All of the new file is taken, or none of it."""
    while await hangup.wait():
        hangup.clear()
        try:
            plan = await asyncio.to_thread(_read_plan, launch)
            check_reload(gateway.plan, plan)
            with ports.changing_to(plan):
                await gateway.reload(plan)
        except LegatoError as error:
            logger.error("keeping the old settings: %s", error.message)
        except Exception:
            logger.exception("keeping the old settings: reading the new ones failed")
        else:
            logger.info("the new deploy file is in force")


async def _report_health(gateway: Gateway, health: listen.Health) -> None:
    clock = asyncio.get_running_loop().time
    complain_at = clock() + _COMPLAIN_EVERY_S / 4
    while True:
        reason = gateway.unready_reason
        await health.set(reason is None)
        if reason and clock() >= complain_at:
            logger.info("waiting: %s", reason)
            complain_at = clock() + _COMPLAIN_EVERY_S
        await asyncio.sleep(_HEALTH_EVERY_S)


async def _announce(gateway: Gateway, fleet: Fleet, launch: GatewayLaunch, ports: Ports) -> None:
    grpc_address, http_url = ports.grpc_address, ports.http_url
    logger.info("listening on %s and %s", grpc_address, http_url)
    if ports.wyoming_address:
        logger.info("Wyoming is on %s", ports.wyoming_address)
    await fleet.until(lambda: fleet.unready_reason is None)
    await gateway.check_voice_names()
    gc.freeze()  # a full collection of all that was imported would stall every stream
    logger.info("Legato is ready: gRPC on %s, HTTP and the playground on %s", grpc_address, http_url)
    if launch.report_fd is not None:
        os.write(
            launch.report_fd,
            json.dumps({"grpc_address": grpc_address, "http_url": http_url}).encode() + b"\n",
        )
