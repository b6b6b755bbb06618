"""Both clients against the three real services."""

import wave

import av
import numpy as np
import pytest

from legato import InvalidRequestError, NotFoundError, Outcome
from tests.support.doc_examples import examples

TEXT = "Good morning. The kettle is on."


@pytest.fixture
def piper(connect, piper_server):
    return connect(piper_server.grpc_address)


def test_chunks_add_up_to_the_result(piper):
    stream, samples, segments = piper.synthesize(TEXT, seed=5), 0, set()
    for chunk in stream:
        assert (chunk.offset, chunk.sample_rate) == (samples, piper.info().sample_rate)
        samples += len(chunk.pcm) // 2
        segments.add(chunk.segment)
    assert (stream.result.outcome, stream.result.samples, stream.result.seed) == (
        Outcome.COMPLETE,
        samples,
        5,
    )
    assert segments == {0, 1}
    assert stream.result.request_id


def test_text_in_pieces_sounds_like_the_whole(piper):
    whole, pieces = (
        np.frombuffer(piper.synthesize(text, seed=5).read(), "<i2") for text in (TEXT, list(TEXT))
    )
    np.testing.assert_allclose(pieces, whole, atol=2)


def test_a_flush_speaks_an_unfinished_sentence(piper):
    with piper.live() as stream:
        for turn in ("One moment", "Here it is"):
            stream.push(turn)
            stream.flush()
            assert sum(len(chunk.pcm) for chunk in stream.until_flushed()) > 10_000
        stream.end()
        assert stream.read() == b""
    assert stream.result.outcome is Outcome.COMPLETE


def test_saved_files_state_their_true_length(piper, tmp_path):
    samples = piper.save(TEXT, tmp_path / "a.wav").samples
    with wave.open(str(tmp_path / "a.wav")) as file:
        assert file.getnframes() == len(file.readframes(1 << 30)) // 2 == samples
    samples = piper.save(TEXT, tmp_path / "a.flac", whole_file=False).samples
    with av.open(str(tmp_path / "a.flac")) as file:
        assert file.streams.audio[0].duration == sum(frame.samples for frame in file.decode()) == samples


@pytest.mark.parametrize("name", ["a.mp3", "a.opus", "a.aac"])
def test_compressed_files_decode(piper, tmp_path, name):
    result = piper.save("Hello there.", tmp_path / name)
    with av.open(str(tmp_path / name)) as file:
        duration_s = sum(frame.samples / frame.sample_rate for frame in file.decode())
    assert duration_s == pytest.approx(result.duration_s, abs=0.15)


@pytest.mark.parametrize(
    ("text", "options", "kind", "param"),
    [
        ("  ", {}, InvalidRequestError, "text"),
        ([], {}, InvalidRequestError, "text"),
        ("a " * 50_001, {}, InvalidRequestError, "text"),
        ("Hi.", {"speed": 9}, InvalidRequestError, "speed"),
        (["Hi."], {"voice": "nobody"}, NotFoundError, "voice"),
    ],
    ids=["blank", "no pieces", "too long", "speed", "voice"],
)
def test_bad_requests_name_their_field(piper, text, options, kind, param):
    with pytest.raises(kind) as raised:
        piper.synthesize(text, **options).read()
    assert raised.value.param == param


def test_the_server_describes_itself(piper):
    info = piper.info()
    assert (info.pipeline, info.sample_rate, info.can_clone) == ("piper", 22_050, False)
    assert any(voice.built_in for voice in piper.voices())
    with pytest.raises(InvalidRequestError, match="clone"):
        piper.add_voice("ada", piper.synthesize(TEXT, format="wav").read())
    with pytest.raises(NotFoundError):
        piper.delete_voice("ada")


@pytest.mark.parametrize("example", examples("docs/sdk.md"))
def test_the_docs_examples_run(example, piper_server, tmp_path):
    example.run(piper_server, tmp_path)
