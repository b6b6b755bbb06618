"""A talker and a code2wav in one process, for `legato serve --one-process`.

Two processes take turns on a GPU. Two CUDA streams of one process run side by side, so the talker's small
kernels can fill the gaps in code2wav's. Each stage is still its own gRPC service.
"""

import asyncio
from dataclasses import replace

from legato.contract.pipeline import resolve
from legato.process.service import run_service
from legato.stage.server import serve
from legato.transport.launch import BothStagesLaunch


async def _serve_both(launch: BothStagesLaunch, stop: asyncio.Event) -> None:
    talker = resolve("legato_talker.service:TalkerService")
    code2wav = resolve("legato_code2wav.service:Code2WavService")
    await asyncio.gather(
        serve(talker, replace(launch, has_priority=True), stop),
        # The process has one set of metrics, and the talker's port serves it.
        serve(code2wav, replace(launch, address=launch.code2wav_address, metrics_port=0), stop),
    )


if __name__ == "__main__":
    run_service("stages", BothStagesLaunch, _serve_both)
