"""Starts `legato serve`, and measures whether it speaks, its first audio, and its gapless capacity."""

import asyncio
import itertools
import json
import multiprocessing
import os
import re
import threading
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import psutil

from benchmarks.gpu.clients import Clients, clients
from benchmarks.gpu.step import OutOfTimeError, Step, StepError
from benchmarks.gpu.subject import Subject
from benchmarks.reference_clip import reference_clip
from legato import AsyncClient
from legato.bench import (
    SENTENCES,
    GrpcTarget,
    Listeners,
    Reply,
    Run,
    Summary,
    Workload,
    find_capacity,
    hear,
    summarise,
)
from legato.bench.sweep import is_gapless
from tests.support.servers import Service, start

_VOICE = "bench"
_ALONE_SHARE = 0.25  # of a trial's length
_RAMP_SHARE = 0.4
_DRAIN_S = 2
_MOST_CLIENTS = 6
_NOTABLE = re.compile(r"WARNING|ERROR|auto chose")
_NOTABLE_LINES = 20


class _SearchOverError(Exception):
    pass


def serve_and_load(step: Step, subject: Subject, kernels: str, one_process: bool, trial_s: float) -> None:
    overrides = json.dumps({stage: {"kernels": kernels} for stage in "01"})
    flags = ["--model", subject.plan.model, "--stage-overrides", overrides, *subject.device_flag]
    flags += ["--one-process"] if one_process else []
    began = time.monotonic()
    with (
        clients(min(_MOST_CLIENTS, os.cpu_count() or 1)) as load,
        start("serve", subject.deploy, "--grpc-port", 0, "--http-port", 0, *flags) as server,
    ):
        stopper = threading.Timer(step.left_s, server.process.terminate)
        stopper.start()
        try:
            server.await_ready()
            step.record(ready_s=time.monotonic() - began)
            asyncio.run(_measure(step, subject, server, load, trial_s))
        except (AssertionError, TimeoutError, multiprocessing.TimeoutError) as error:
            raise (StepError if step.left_s else OutOfTimeError)(str(error)) from error
        finally:
            stopper.cancel()
            log = server.log
            step.record(log=[line for line in log.splitlines() if _NOTABLE.search(line)][:_NOTABLE_LINES])
            with subject.log_file.open("a") as file:
                print(f"==== serve {subject.deploy} {' '.join(flags)}\n{log}", file=file)


async def _measure(step: Step, subject: Subject, server: Service, load: Clients, trial_s: float) -> None:
    voice = _VOICE if subject.is_large else None
    async with asyncio.timeout(step.left_s), AsyncClient(server.grpc_address) as client:
        if voice:
            await client.add_voice(voice, subject.clip_file, transcript=reference_clip().transcript)
        alone = await _speak_alone(step, GrpcTarget(client, voice=voice), _ALONE_SHARE * trial_s)
    limit_s = alone.first_audio_p50_s + subject.plan.first_audio_budget_s
    trials: list[dict[str, Any]] = []

    async def trial(listeners: int) -> Summary:
        if trials and time.monotonic() + trial_s + _DRAIN_S > step.aim:
            raise _SearchOverError
        workload = Workload(Listeners(listeners), trial_s, _RAMP_SHARE * trial_s, _DRAIN_S)
        before, began = _cpu_seconds(server), time.monotonic()
        summary = summarise(
            await asyncio.to_thread(load.run, server.grpc_address, voice, workload, step.left_s)
        )
        took_s = time.monotonic() - began
        cores = {name: (used - before.get(name, 0)) / took_s for name, used in _cpu_seconds(server).items()}
        gapless = is_gapless(summary, limit_s)
        trials.append({"listeners": listeners, "gapless": gapless, **asdict(summary), "cores": cores})
        step.record(trials=trials)
        return summary

    with suppress(_SearchOverError):
        most = subject.plan.limits.max_open_streams
        await find_capacity(trial, start=subject.listeners, limit=most, max_first_audio_s=limit_s)


async def _speak_alone(step: Step, target: GrpcTarget, seconds: float) -> Summary:
    """One caller, who asks again at once. The first reply also prepares the voice, and is not counted."""

    async def ask(text: str) -> Reply:
        reply = await hear(target, Reply(text, time.monotonic()))
        if reply.error or reply.heard_at is None:
            raise StepError(f"it did not speak: {reply.error or 'the reply was silent'}")
        return reply

    step.record(spoke_s=(await ask(SENTENCES[0])).audio_s)
    began, replies, texts = time.monotonic(), [], itertools.cycle(SENTENCES)
    while not replies or time.monotonic() < began + seconds:
        replies.append(await ask(next(texts)))
    summary = summarise(Run(Workload(Listeners(1), time.monotonic() - began, ramp_s=0), began, replies))
    step.record(alone=asdict(summary))
    return summary


def _cpu_seconds(server: Service) -> dict[str, float]:
    """The CPU time of each service, by the name of its module."""
    used: dict[str, float] = {}
    with suppress(psutil.NoSuchProcess):
        for child in psutil.Process(server.process.pid).children():
            name = next((word for word in child.cmdline() if word.startswith("legato")), child.name())
            used[name] = used.get(name, 0.0) + sum(child.cpu_times()[:2])
    return used
