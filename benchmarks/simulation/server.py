"""Puts the real services together around the stand-ins."""

import asyncio
import gc
import random
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.simulation.clock import InlineThread, VirtualLoop
from benchmarks.simulation.machine import Card, Host, Machine, Process
from benchmarks.simulation.models import COSYVOICE3, PagedDecoder, PricedDecoder, PricedTalker, Shape
from benchmarks.simulation.network import Channel
from benchmarks.simulation.target import GatewayTarget
from legato.deploy import load_plan
from legato.transport.launch import StageLaunch
from legato_code2wav.service import Code2WavService
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.gateway import Gateway
from legato_talker.service import TalkerService


@dataclass(frozen=True)
class Deployment:
    shape: Shape = COSYVOICE3
    machine: Machine = field(default_factory=Machine)
    devices: tuple[str, str] = ("cuda:0", "cuda:0")
    """The talker's and code2wav's."""
    baseline: bool = False
    gateways: int = 1
    plan: dict = field(default_factory=dict)
    """Fields of the `Plan` to replace."""
    seed: int = 0

    def models(self, talkers_process, decoders_process):
        decoder = PagedDecoder if self.shape.pages else PricedDecoder
        return PricedTalker(self.shape, talkers_process), decoder(self.shape, decoders_process)


def run(deployment, script):
    """Awaits `script(server)` in virtual time. The server has `targets`, `talker` and `decoder`."""
    loop = VirtualLoop()
    with ExitStack() as patches, asyncio.Runner(loop_factory=lambda: loop) as runner:
        patches.enter_context(patch("time.monotonic", loop.time))
        patches.enter_context(patch("time.perf_counter", loop.perf_counter))
        patches.enter_context(patch("legato.stage.threads.Threads.pool", lambda *_, **__: InlineThread()))
        patches.enter_context(patch("legato.stage.replica.give_way", lambda: None))
        patches.callback(gc.unfreeze)
        return runner.run(_serve(deployment, script, patches))


async def _serve(deployment, script, patches):
    rng, machine = random.Random(deployment.seed), deployment.machine
    cards = {device: Card(machine, rng) for device in deployment.devices}
    processes, services = {}, {}
    for service, device in zip((TalkerService, Code2WavService), deployment.devices, strict=True):
        address = f"unix:{service.role.stage}"
        processes[address] = Process(cards[device])
        services[address] = service(StageLaunch(address="", device=device))
    talker, decoder = deployment.models(*processes.values())
    for stage, model in (("talker", talker), ("code2wav", decoder)):
        patches.enter_context(patch(f"legato_{stage}.role.resolve", lambda _, model=model: lambda _: model))
    patches.enter_context(patch("legato.stage.replica._device_id", lambda device: device))

    def channel(address, _):
        return Channel(services[address], machine, gateways_host, processes[address].host)

    patches.enter_context(patch("grpc.aio.insecure_channel", channel))

    plan, targets, fleets = _plan(deployment), [], []
    for _ in range(deployment.gateways):
        gateways_host = Host()
        fleet = Fleet(plan, ["unix:talker"], ["unix:code2wav"], token=None)
        fleets.append(asyncio.create_task(fleet.run()))
        await fleet.until(lambda fleet=fleet: fleet.failure or not fleet.unready_reason)
        if fleet.failure:
            raise fleet.failure
        targets.append(GatewayTarget(Gateway(plan, fleet), machine, gateways_host, rng))
    await asyncio.sleep(1)  # for each stage's heartbeat to meet the other's
    return await script(SimpleNamespace(targets=targets, target=targets[0], talker=talker, decoder=decoder))


def _plan(deployment):
    plan = replace(load_plan(deployment.shape.deploy, device="cpu"), **deployment.plan)
    if not deployment.baseline:
        return plan
    talker, code2wav = (
        replace(stage, settings=replace(stage.settings, scheduling="fifo"))
        for stage in (plan.talker, plan.code2wav)
    )
    return replace(plan, talker=talker, code2wav=code2wav, chunks=replace(plan.chunks, adaptive=False))
