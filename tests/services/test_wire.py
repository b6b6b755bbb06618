"""What travels between the gateway and the stages."""

from legato import Client, InvalidRequestError
from legato.transport import wire
from tests.support.deployments import serve_pipeline
from tests.support.fake_model import SPEC

TEXT = "Every chunk carries the frames that came just before it."


def tokens(frames):
    return wire.unpack_frames(frames, SPEC).tokens[:, 0].tolist()


def test_chunks_and_their_left_context_follow_the_deploy_file(fake):
    fake.client.synthesize(TEXT).read()
    chunks = fake.code2wav_tap.sent("chunk")
    first, *middle, last = (len(tokens(chunk.frames)) for chunk in chunks)
    assert first == fake.chunks["initial_codec_chunk_frames"] + SPEC.lookahead
    assert set(middle) == {fake.chunks["codec_chunk_frames"]} and last <= fake.chunks["codec_chunk_frames"]
    assert [chunk.last for chunk in chunks] == [False] * (len(chunks) - 1) + [True]
    before = []
    for chunk in chunks:
        assert chunk.frame_offset == len(before)
        assert tokens(chunk.left_context) == before[-fake.chunks["codec_left_context_frames"] :]
        before += tokens(chunk.frames)


def test_without_async_chunk_a_segment_is_one_chunk_with_the_same_audio(fake):
    with serve_pipeline("fake", "--no-async-chunk") as whole, Client(whole.grpc_address) as client:
        assert client.synthesize(TEXT, seed=5).read() == fake.client.synthesize(TEXT, seed=5).read()
        assert whole.metrics()("legato_chunk_seconds_count") == 1


def test_a_models_own_kind_of_error_arrives_as_the_kind_that_it_extends():
    class TooLongError(InvalidRequestError):
        pass

    error = wire.unpack_error(wire.pack_error(TooLongError("too long", param="input")))
    assert (type(error), error.message, error.param) == (InvalidRequestError, "too long", "input")
