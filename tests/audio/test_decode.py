import io
import random
import socket

import av
import numpy as np
import pytest

from legato.audio.decode import decode_reference
from legato.errors import InvalidRequestError
from tests.support.sound import wav_file

FORMATS = {
    "wav": ("wav", "pcm_s16le"),
    "wav-24": ("wav", "pcm_s24le"),
    "wav-float": ("wav", "pcm_f32le"),
    "aiff": ("aiff", "pcm_s16be"),
    "au": ("au", "pcm_s16be"),
    "caf": ("caf", "pcm_s16le"),
    "w64": ("w64", "pcm_s16le"),
    "rf64": ("wav", "pcm_s16le"),
    "flac": ("flac", "flac"),
    "mp3": ("mp3", "libmp3lame"),
    "opus": ("ogg", "libopus"),
    "webm": ("webm", "libopus"),
    "m4a": ("ipod", "aac"),
    "aac": ("adts", "aac"),
}


def tone(seconds, rate=48_000):
    return (0.5 * np.sin(2 * np.pi * 440 * np.arange(round(seconds * rate)) / rate)).astype(np.float32)


def encode(*channels, rate=48_000, kind="wav", start_s=0, title="A title"):
    container_name, codec = FORMATS[kind]
    layout = ["mono", "stereo"][len(channels) - 1]
    file = io.BytesIO()
    options = {"rf64": "always"} if kind == "rf64" else {}
    with av.open(file, "w", format=container_name, options=options) as container:
        container.metadata["title"] = title
        stream = container.add_stream(codec, rate=rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(np.stack(channels), format="fltp", layout=layout)
        frame.sample_rate, frame.pts = rate, round(start_s * rate)
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def decode(data, max_bytes=10 << 20, max_s=120.0):
    return decode_reference(data, max_bytes=max_bytes, max_s=max_s)


def refusal(data, **limits):
    with pytest.raises(InvalidRequestError) as raised:
        decode(data, **limits)
    return raised.value.message


@pytest.mark.parametrize("kind", FORMATS)
def test_stereo_is_averaged_at_the_files_own_rate(kind):
    samples, rate = decode(encode(tone(2), tone(2) / 2, kind=kind))
    assert (rate, samples.dtype, samples.ndim) == (48_000, np.float32, 1)
    assert len(samples) / rate == pytest.approx(2, abs=0.06)
    middle = samples[24_000:72_000]
    assert np.abs(np.fft.rfft(middle)).argmax() == 440
    assert middle.std() == pytest.approx(0.375 / np.sqrt(2), rel=0.08)


def test_telephone_rate_and_a_long_clip_come_back_exactly():
    original = tone(45, 8_000)
    samples, rate = decode(encode(original, rate=8_000, kind="wav-float"))
    assert rate == 8_000
    np.testing.assert_array_equal(samples, original)


def test_wav_from_a_recorder_that_could_not_fill_in_its_sizes():
    data = bytearray(encode(tone(1)))
    start = data.index(b"data") + 4
    data[4:8] = data[start : start + 4] = b"\xff" * 4
    assert len(decode(bytes(data))[0]) == 48_000


def test_floats_beyond_full_scale_are_scaled_not_clipped():
    samples, _ = decode(encode(tone(1) * 8, kind="wav-float"))
    np.testing.assert_allclose(samples, tone(1) * 2, atol=1e-5)


def test_each_fault_is_named():
    assert "too short: 0.20 s" in refusal(encode(tone(0.2)))
    assert "silent" in refusal(encode(tone(2) * 0))
    assert "silent" in refusal(encode(tone(2) * 0 + 0.2))
    assert "too long: max_reference_s is 1" in refusal(encode(tone(2), kind="flac"), max_s=1)
    assert "max_reference_bytes is 1,000" in refusal(encode(tone(2)), max_bytes=1000)
    assert "not numbers" in refusal(encode(tone(1) * np.nan, kind="wav-float"))
    assert "empty" in refusal(b"")
    assert "not an audio file" in refusal(b"<html>404</html>" * 100)


def test_absurd_sample_rate():
    assert "rate of 10 Hz" in refusal(wav_file(b"\x00\x40\x00\xc0" * 50, 10))


@pytest.mark.parametrize("kind", [kind for kind in FORMATS if kind != "aac"])  # ADTS states no length
def test_truncated(kind):
    data = encode(tone(4), kind=kind)
    assert "truncated" in refusal(data[: len(data) // 2 + 1])


@pytest.mark.parametrize("start_s", [0.3, 5])
@pytest.mark.parametrize("kind", ["webm", "opus", "m4a"])
def test_a_recording_may_start_late(kind, start_s):
    samples, rate = decode(encode(tone(2), kind=kind, start_s=start_s))
    assert len(samples) / rate == pytest.approx(2, abs=0.06)


@pytest.mark.parametrize("tail", [bytes(16), bytes(4096), b"TAG" + b"x" * 125], ids=len)
@pytest.mark.parametrize("kind", ["mp3", "aac", "flac", "wav", "opus"])
def test_padding_or_a_tag_may_follow_the_audio(kind, tail):
    samples, rate = decode(encode(tone(2), kind=kind) + tail)
    assert len(samples) / rate == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize(
    "second",
    [
        encode(tone(1), kind="mp3"),
        encode(
            tone(1), kind="mp3", title=random.Random(0).randbytes(50_000).decode("latin-1").replace("\0", "")
        ),
        encode(tone(1, 44_100), tone(1, 44_100), rate=44_100, kind="mp3"),
    ],
    ids=["alike", "large tag", "other format"],
)
def test_joined_mp3s_are_read_whole(second):
    samples, rate = decode(encode(tone(1), kind="mp3") + second)
    assert len(samples) / rate == pytest.approx(2, abs=0.12)


@pytest.mark.parametrize("kind", ["wav", "flac", "webm"])
def test_a_tag_that_is_not_utf_8(kind):
    data = encode(tone(1), kind=kind, title="Cafe Cafe")
    assert b"Cafe Cafe" in data
    assert len(decode(data.replace(b"Cafe Cafe", b"Caf\xe9 Caf\xe9"))[0]) >= 47_000


@pytest.mark.parametrize("kind", FORMATS)
def test_damage_gives_audio_or_a_refusal(kind):
    rng = random.Random(kind)
    whole = encode(tone(0.7), kind=kind)
    for _ in range(25):
        data = bytearray(whole[: rng.choice([rng.randrange(len(whole)), len(whole)])] or b"x")
        for _ in range(4):
            data[rng.randrange(min(len(data), rng.choice([64, 1 << 20])))] = rng.randrange(256)
        try:
            samples, _ = decode(bytes(data))
        except InvalidRequestError:
            continue
        assert np.abs(samples).max() <= 1


def test_playlists_open_nothing(tmp_path, monkeypatch):
    (tmp_path / "other.wav").write_bytes(encode(tone(1)))
    monkeypatch.chdir(tmp_path)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.setblocking(False)
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/other.wav"
        for target in ("other.wav", str(tmp_path / "other.wav"), url):
            assert "not an audio file" in refusal(f"ffconcat version 1.0\nfile '{target}'\n".encode())
            playlist = f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{target}\n#EXT-X-ENDLIST\n"
            assert "not an audio file" in refusal(playlist.encode())
        with pytest.raises(BlockingIOError):
            listener.accept()
