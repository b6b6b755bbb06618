"""The entry point of code2wav's process."""

from functools import partial

from legato.process.service import run_service
from legato.stage.server import serve
from legato.transport.launch import StageLaunch
from legato_code2wav.service import Code2WavService

if __name__ == "__main__":
    run_service("code2wav", StageLaunch, partial(serve, Code2WavService))
