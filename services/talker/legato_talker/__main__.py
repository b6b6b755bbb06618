"""The entry point of the talker's process."""

from functools import partial

from legato.process.service import run_service
from legato.stage.server import serve
from legato.transport.launch import StageLaunch
from legato_talker.service import TalkerService

if __name__ == "__main__":
    run_service("talker", StageLaunch, partial(serve, TalkerService))
