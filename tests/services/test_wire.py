"""What travels to code2wav, seen on the wire with the real voice."""

import pytest

from legato import Client
from tests.support.deployments import agreement_db
from tests.support.tap import gateway, tapped

TEXT = "Every chunk carries the frames that came just before it."
CHUNKS = {"initial_codec_chunk_frames": 7, "codec_chunk_frames": 40, "codec_left_context_frames": 30}
LOOKAHEAD = 11


def rows(frames):
    return frames.latents.shape[0] if frames.HasField("latents") else 0


@pytest.fixture(scope="module")
def spoken():
    with (
        tapped("piper", chunking="fixed", chunks=CHUNKS) as services,
        Client(services.gateway.grpc_address) as client,
    ):
        services.pcm = client.synthesize(TEXT, seed=5).read()
        services.chunks = services.code2wav_tap.sent("chunk")
        yield services


def test_chunks_and_their_left_context_follow_the_deploy_file(spoken):
    first, *middle, last = spoken.chunks
    assert rows(first.frames) == 7 + LOOKAHEAD
    assert [rows(chunk.frames) for chunk in middle] == [40] * len(middle) != []
    assert rows(last.frames) <= 40
    assert [chunk.last for chunk in spoken.chunks] == [False] * (len(middle) + 1) + [True]
    before = b""
    for chunk in spoken.chunks:
        assert chunk.frame_offset * 193 * 4 == len(before)
        assert chunk.left_context.latents.data == before[-30 * 193 * 4 :]
        before += chunk.frames.latents.data


def test_without_async_chunk_a_segment_is_one_chunk_with_the_same_audio(spoken):
    spoken.gateway.process.terminate()
    spoken.gateway.process.wait()
    spoken.code2wav_tap.reset()
    with (
        gateway("piper", spoken.talker.address, spoken.code2wav_tap.address, "--no-async-chunk") as whole,
        Client(whole.await_ready().grpc_address) as client,
    ):
        assert agreement_db(client.synthesize(TEXT, seed=5).read(), spoken.pcm) >= 60
    assert len(spoken.code2wav_tap.sent("chunk")) == 1
