from functools import partial

from legato.launch import StageLaunch, run_service
from legato.stage.server import serve
from legato_code2wav.service import Code2WavService

if __name__ == "__main__":
    run_service("code2wav", StageLaunch, partial(serve, Code2WavService))
