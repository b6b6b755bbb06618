import io
import wave

import av
import pytest

from legato.audio.encode import Encoder
from legato.audio.formats import Encoding
from tests.support.sound import aligned, chirp, decibels, decode

RATE = 22_050
SOURCE = chirp(1, RATE)
LOSSLESS = (Encoding.PCM, Encoding.WAV, Encoding.FLAC)


def encode(encoder, pcm, chunk_samples):
    size = 2 * chunk_samples
    return b"".join(encoder.encode(pcm[at : at + size]) for at in range(0, len(pcm), size))


def inner(pcm):
    """The chirp starts and stops abruptly, which any filter smears."""
    return pcm[800:-800]


@pytest.mark.parametrize("rate", [8000, 11_025, RATE, 48_000])
@pytest.mark.parametrize("encoding", Encoding)
def test_the_bytes_do_not_depend_on_the_chunks(encoding, rate):
    files = set()
    for chunk_samples in (97, 3072, RATE):
        encoder = Encoder(encoding, RATE, rate)
        files.add(encode(encoder, SOURCE, chunk_samples) + encoder.finish())
        assert encoder.samples == encoder.sample_rate >= rate
    assert len(files) == 1


@pytest.mark.parametrize("rate", [8000, 44_100])
@pytest.mark.parametrize("encoding", Encoding)
def test_ffmpeg_hears_the_signal_with_no_seams(encoding, rate):
    encoder = Encoder(encoding, RATE, rate)
    heard = decode(encode(encoder, SOURCE, 1000) + encoder.finish(), encoding.value, rate)
    expected = chirp(1, rate)
    assert decibels(aligned(heard, inner(expected)), inner(expected)) > (60 if encoding in LOSSLESS else 15)
    padding = {Encoding.MP3: 2400, Encoding.AAC: 2048}.get(encoding, 0)
    assert len(heard) - len(expected) <= 2 * padding


@pytest.mark.parametrize("encoding", Encoding)
def test_a_flush_releases_all_the_audio_and_the_file_goes_on(encoding):
    encoder = Encoder(encoding, RATE, 24_000)
    first = encode(encoder, SOURCE, 1000) + encoder.flush()
    assert encoder.flush() == b""
    expected = chirp(1, 24_000)
    assert decibels(aligned(decode(first, encoding.value, 24_000), expected), expected) > 15

    whole = decode(first + encode(encoder, SOURCE, 1000) + encoder.finish(), encoding.value, 24_000)
    assert decibels(aligned(whole[len(expected) :], expected), expected) > 15


@pytest.mark.parametrize("encoding", Encoding)
def test_most_of_a_first_chunk_leaves_at_once(encoding):
    encoder = Encoder(encoding, RATE, 24_000)
    assert len(decode(encoder.encode(SOURCE[: 2 * (RATE // 4)]), encoding.value, 24_000)) >= 2 * 24_000 // 8


def whole_file(encoding, pcm):
    encoder = Encoder(encoding, RATE, 16_000)
    data = encode(encoder, pcm, 1000) + encoder.finish()
    header = encoder.true_header()
    return io.BytesIO(header + data[len(header) :])


def test_whole_files_state_their_length():
    with wave.open(whole_file(Encoding.WAV, SOURCE)) as file:
        assert (file.getnframes(), file.getframerate(), file.getnchannels()) == (16_000, 16_000, 1)
    with av.open(whole_file(Encoding.FLAC, SOURCE)) as file:
        assert (file.streams.audio[0].duration, file.streams.audio[0].codec_context.rate) == (16_000, 16_000)


@pytest.mark.parametrize("encoding", Encoding)
def test_no_audio_is_no_error(encoding):
    encoder = Encoder(encoding, RATE, 8000)
    assert len(encoder.encode(b"") + encoder.flush() + encoder.finish()) < 200


def test_resampling_a_full_scale_signal_clips_rather_than_wraps():
    encoder = Encoder(Encoding.PCM, RATE, 48_000)
    pcm = encoder.encode(b"\xff\x7f" * 2000) + encoder.finish()
    assert min(memoryview(pcm).cast("h")) > 0
