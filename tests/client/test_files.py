import struct
import wave

import pytest

from legato import InvalidRequestError, UnavailableError
from legato.v1 import speech_pb2 as pb
from tests.support.scripted_speech import RATE, audio, finished


def test_pcm_is_saved_as_a_wav_with_a_true_length(scripted, client, tmp_path):
    scripted.play(audio(b"aabb"), audio(b"cc"), finished(3))
    assert client.synthesize("Hello.").save(tmp_path / "a.WAV").samples == 3
    with wave.open(str(tmp_path / "a.WAV")) as file:
        assert (file.getnframes(), file.getframerate(), file.readframes(9)) == (3, RATE, b"aabbcc")


def test_a_wav_of_an_odd_size_is_padded(scripted, client, tmp_path):
    scripted.play(audio(b"abc", encoding=pb.ENCODING_MULAW), finished(3))
    client.save("Hello.", tmp_path / "a.wav", format="mulaw")
    saved = (tmp_path / "a.wav").read_bytes()
    assert struct.unpack_from("<I", saved, 4) == (len(saved) - 8,)
    assert saved.endswith(b"data\3\0\0\0abc\0")


def test_save_asks_for_the_extensions_format_on_spare_capacity(scripted, client, tmp_path):
    scripted.play(audio(b"OggS", encoding=pb.ENCODING_OPUS), finished(3))
    client.save("Hello.", tmp_path / "a.ogg")
    assert scripted.request.options.format.encoding == pb.ENCODING_OPUS
    assert scripted.request.options.whole_file


def test_a_failed_or_cancelled_stream_leaves_the_old_file(scripted, client, tmp_path):
    target = tmp_path / "a.wav"
    target.write_bytes(b"old")
    scripted.play(audio(b"aa"))
    with pytest.raises(UnavailableError):
        client.synthesize("Hello.").save(target)
    scripted.play(audio(b"aa"), finished(1, pb.OUTCOME_CANCELLED))
    client.synthesize("Hello.").save(target)
    assert list(tmp_path.iterdir()) == [target]
    assert target.read_bytes() == b"old"


def test_a_stream_that_was_interrupted_before_any_audio_saves_nothing(scripted, client, tmp_path):
    async def script(requests, context):
        async for request in requests:
            if request.HasField("interrupt"):
                yield {"interrupted": pb.Interrupted()}
        yield finished(0)

    scripted.script = script
    stream = client.live()
    stream.interrupt()
    stream.end()
    assert stream.save(tmp_path / "a.wav").samples == 0
    assert list(tmp_path.iterdir()) == []


def test_saving_writes_through_a_link(scripted, client, tmp_path):
    scripted.play(audio(b"aa"), finished(1))
    (tmp_path / "link.pcm").symlink_to(tmp_path / "real.pcm")
    client.save("Hello.", tmp_path / "link.pcm")
    assert (tmp_path / "real.pcm").read_bytes() == b"aa"


@pytest.mark.parametrize(
    ("name", "fault"),
    [("missing/a.wav", "No such file"), ("folder.wav", "not a regular file"), ("a.mp3", "format='mp3'")],
)
def test_a_bad_path_is_refused(scripted, client, tmp_path, name, fault):
    (tmp_path / "folder.wav").mkdir()
    scripted.play(then_wait=True)
    with pytest.raises(InvalidRequestError, match=fault):
        client.synthesize("Hello.").save(tmp_path / name)


def test_a_stream_that_has_lost_its_start_is_not_saved(scripted, client, tmp_path):
    scripted.play(audio(b"aa"), audio(b"bb"), finished(2))
    stream = client.synthesize("Hello.")
    next(stream)
    with pytest.raises(RuntimeError, match="start is gone"):
        stream.save(tmp_path / "a.wav")
