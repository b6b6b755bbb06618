"""Code2wav's gRPC service, which has only the calls that every stage has."""

from legato.stage.server import StageService
from legato_code2wav.role import Code2WavRole


class Code2WavService(StageService):
    role = Code2WavRole
