"""Puts the real services together around the stand-ins."""

import asyncio
import gc
import random
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from types import SimpleNamespace
from unittest.mock import patch

from benchmarks.simulation.clock import InlineThread, VirtualLoop
from benchmarks.simulation.models import BLOCK_DECODER, Device, PricedDecoder, PricedTalker, Shape
from benchmarks.simulation.network import Channel
from benchmarks.simulation.target import GatewayTarget
from legato.deploy import load_plan
from legato.transport.launch import StageLaunch
from legato_code2wav.service import Code2WavService
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.stream.core import Gateway
from legato_talker.service import TalkerService

SLOWNESS = 1.28
"""Makes the baseline about as continuous at four streams as vLLM-Omni reports for an H20 (78%)."""


@dataclass(frozen=True)
class Deployment:
    shape: Shape = BLOCK_DECODER
    slowness: float = SLOWNESS
    one_gpu: bool = True
    baseline: bool = False
    gateways: int = 1
    plan: dict = field(default_factory=dict)
    """Fields of the `Plan` to replace."""
    seed: int = 0

    def models(self, talkers_device, decoders_device):
        return PricedTalker(self.shape, talkers_device), PricedDecoder(self.shape, decoders_device)


def run(deployment, script):
    """Awaits `script(server)` in virtual time. The server has `targets`, `talker` and `decoder`."""
    loop = VirtualLoop()
    with ExitStack() as patches, asyncio.Runner(loop_factory=lambda: loop) as runner:
        patches.enter_context(patch("time.monotonic", loop.time))
        patches.enter_context(patch("time.perf_counter", loop.perf_counter))
        patches.enter_context(
            patch("legato.stage.replica.ThreadPoolExecutor", lambda *_, **__: InlineThread())
        )
        patches.callback(gc.unfreeze)
        return runner.run(_serve(deployment, script, patches))


async def _serve(deployment, script, patches):
    rng = random.Random(deployment.seed)
    first = Device(deployment.slowness, rng)
    second = first if deployment.one_gpu else Device(deployment.slowness, rng)
    talker, decoder = deployment.models(first, second)
    services = {
        "unix:talker": TalkerService(StageLaunch(address="", device="first")),
        "unix:code2wav": Code2WavService(
            StageLaunch(address="", device="first" if second is first else "second")
        ),
    }
    for stage, model in (("talker", talker), ("code2wav", decoder)):
        patches.enter_context(patch(f"legato_{stage}.role.resolve", lambda _, model=model: lambda _: model))
    patches.enter_context(patch("legato.stage.replica._device_id", lambda device: device))
    patches.enter_context(patch("grpc.aio.insecure_channel", lambda address, _: Channel(services[address])))

    plan, targets, fleets = _plan(deployment), [], []
    for _ in range(deployment.gateways):
        fleet = Fleet(plan, ["unix:talker"], ["unix:code2wav"], token=None)
        fleets.append(running := asyncio.create_task(fleet.run()))
        ready = asyncio.create_task(fleet.until(lambda fleet=fleet: fleet.unready_reason is None))
        if running in (await asyncio.wait([running, ready], return_when=asyncio.FIRST_COMPLETED))[0]:
            running.result()
        targets.append(GatewayTarget(Gateway(plan, fleet), rng))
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
