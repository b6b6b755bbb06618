"""The SDK, stubs and command line of each release, taken from Git, against today's server."""

from tests.support.releases import run

PROGRAM = """
import asyncio, sys, wave
import legato

assert legato.__file__.startswith(sys.argv[2]), legato.__file__
client = legato.Client(sys.argv[1], connect_timeout_s=60)
assert client.info().pipeline == "piper" and client.voices()[0].built_in

text = "Hello there. It costs $4.75."
whole = client.synthesize(text, seed=1).read()
assert len(whole) > 44_100
assert len(client.synthesize(iter(text), seed=1).read()) == len(whole)
assert client.save(text, "a.wav", seed=1).samples == wave.open("a.wav").getnframes() == len(whole) // 2

with client.live() as stream:
    for _ in range(2):
        stream.push("One turn")
        stream.flush()
        assert b"".join(chunk.pcm for chunk in stream.until_flushed())
    stream.end()
    stream.read()
assert stream.result.outcome is legato.Outcome.COMPLETE

with client.synthesize(text * 20) as stream:
    next(stream)
assert stream.result.outcome is legato.Outcome.CANCELLED

try:
    client.synthesize(text, voice="nobody").read()
except legato.NotFoundError as error:
    assert error.param == "voice"
else:
    sys.exit("an unknown voice was accepted")


async def main():
    async with legato.AsyncClient(sys.argv[1], connect_timeout_s=60) as client:
        assert (await client.synthesize(text, format="mp3").read())


asyncio.run(main())
"""


def test_its_sdk(release, piper_server):
    run(release, "-c", PROGRAM, piper_server.grpc_address, release)


def test_its_command_line(release, piper_server):
    run(release, "-m", "legato", "say", "Hello.", "-o", "b.wav", "--server", piper_server.grpc_address)
    assert (release / "b.wav").stat().st_size > 10_000
