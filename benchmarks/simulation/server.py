"""Puts the real services together around the stand-ins, and loads them."""

import asyncio
import gc
import random
from contextlib import ExitStack
from dataclasses import dataclass, replace
from unittest.mock import patch

from benchmarks.simulation.clock import InlineThread, VirtualLoop
from benchmarks.simulation.models import BLOCK_DECODER, Device, PricedDecoder, PricedTalker, Shape
from benchmarks.simulation.network import Channel
from legato.bench import Listeners, Workload, run_load, summarise
from legato.bench.load import Run
from legato.bench.reply import Reply, hear
from legato.bench.target import Pcm
from legato.deploy import load_plan
from legato.transport.launch import StageLaunch
from legato_code2wav.service import Code2WavService
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.request import Audio, SpeechOptions
from legato_gateway.stream.core import Gateway
from legato_talker.service import TalkerService

SLOWNESS = 1.28
"""Makes the baseline about as continuous at four streams as vLLM-Omni reports for an H20 (78%)."""


@dataclass(frozen=True)
class Scenario:
    clients: int
    listen: bool = False
    """Clients hear a reply out before the next. In vLLM-Omni's benchmark they ask once it has arrived."""
    baseline: bool = False
    shape: Shape = BLOCK_DECODER
    slowness: float = SLOWNESS
    one_gpu: bool = True
    seed: int = 0


def simulate(scenario, duration_s):
    """The `Summary` of this many virtual seconds."""
    loop = VirtualLoop()
    with ExitStack() as patches, asyncio.Runner(loop_factory=lambda: loop) as runner:
        patches.enter_context(patch("time.monotonic", loop.time))
        patches.enter_context(patch("time.perf_counter", loop.perf_counter))
        patches.enter_context(
            patch("legato.stage.replica.ThreadPoolExecutor", lambda *_, **__: InlineThread())
        )
        patches.callback(gc.unfreeze)
        return summarise(runner.run(_serve(scenario, duration_s, patches)))


class _GatewayTarget:
    def __init__(self, gateway, rng):
        self._gateway, self._rng = gateway, rng

    async def speak(self, text):
        async with self._gateway.open(SpeechOptions(seed=self._rng.getrandbits(48))) as speech:
            speech.push(text)
            speech.end()
            async for event in speech:
                if isinstance(event, Audio):
                    yield Pcm(event.pcm, speech.sample_rate)


async def _serve(scenario, duration_s, patches):
    rng = random.Random(scenario.seed)
    first = Device(scenario.slowness, rng)
    second = first if scenario.one_gpu else Device(scenario.slowness, rng)
    models = {
        "talker": PricedTalker(scenario.shape, first),
        "code2wav": PricedDecoder(scenario.shape, second),
    }
    services = {
        "unix:talker": TalkerService(StageLaunch(address="", device="first")),
        "unix:code2wav": Code2WavService(
            StageLaunch(address="", device="first" if second is first else "second")
        ),
    }
    for stage, model in models.items():
        patches.enter_context(patch(f"legato_{stage}.role.resolve", lambda _, model=model: lambda _: model))
    patches.enter_context(patch("legato.stage.replica._device_id", lambda device: device))
    patches.enter_context(patch("grpc.aio.insecure_channel", lambda address, _: Channel(services[address])))

    plan = _plan(scenario)
    fleet = Fleet(plan, ["unix:talker"], ["unix:code2wav"], token=None)
    running = asyncio.create_task(fleet.run())
    ready = asyncio.create_task(fleet.until(lambda: fleet.unready_reason is None))
    if running in (await asyncio.wait([running, ready], return_when=asyncio.FIRST_COMPLETED))[0]:
        running.result()
    workload = Workload(Listeners(scenario.clients), duration_s, drain_s=120, seed=scenario.seed)
    return await (run_load if scenario.listen else _ask_back_to_back)(
        _GatewayTarget(Gateway(plan, fleet), rng), workload
    )


def _plan(scenario):
    plan = load_plan(scenario.shape.deploy, device="cpu")
    if not scenario.baseline:
        return plan
    talker, code2wav = (
        replace(stage, settings=replace(stage.settings, scheduling="fifo"))
        for stage in (plan.talker, plan.code2wav)
    )
    return replace(plan, talker=talker, code2wav=code2wav, chunks=replace(plan.chunks, adaptive=False))


async def _ask_back_to_back(target, workload):
    clock, rng = asyncio.get_running_loop().time, random.Random(workload.seed)
    run = Run(workload, clock())

    async def ask():
        await asyncio.sleep(rng.uniform(0, workload.ramp_s))
        while clock() < run.started_at + workload.duration_s:
            run.replies.append(reply := await hear(target, Reply(rng.choice(workload.texts), clock())))
            if reply.error:
                await asyncio.sleep(reply.error.retry_after_s * rng.uniform(1, 1.25))

    await asyncio.gather(*(ask() for _ in range(workload.demand.count)))
    return run
