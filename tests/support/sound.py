"""Makes, decodes and compares audio. Decoding is by the `ffmpeg` program, apart from the product's code."""

import io
import subprocess
import wave

import numpy as np

from tests.support.programs import require

_RAW_FORMATS = {"pcm": "s16le", "mulaw": "mulaw", "alaw": "alaw"}


def samples(pcm):
    return np.frombuffer(pcm, "<i2").astype(float)


def chirp(seconds, rate):
    """From 200 to 1,200 Hz, as s16le. Unlike a tone, it lines up with itself in one place only."""
    time = np.arange(round(seconds * rate)) / rate
    return (12_000 * np.sin(2 * np.pi * (200 + 500 * time / seconds) * time)).round().astype("<i2").tobytes()


def wav_file(pcm, rate):
    buffer = io.BytesIO()
    with wave.open(buffer, "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes(pcm)
    return buffer.getvalue()


def ffmpeg(data, reading=(), writing=()):
    command = [require("ffmpeg"), "-v", "error", *reading, "-i", "-", *writing, "-"]
    done = subprocess.run([str(word) for word in command], input=data, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def decode(data, format, rate):
    """To s16le at `rate`. A format with a header must be recognised by it."""
    reading = ["-f", _RAW_FORMATS[format], "-ar", rate] if format in _RAW_FORMATS else []
    return ffmpeg(data, reading, ["-f", "s16le", "-ar", rate])


def decibels(pcm, expected):
    """How far below `expected` the difference lies."""
    assert len(pcm) == len(expected) > 0
    return 10 * np.log10(
        np.var(samples(expected)) / (np.mean((samples(pcm) - samples(expected)) ** 2) + 1e-9)
    )


def aligned(pcm, expected):
    """The part of `pcm` that matches `expected`, without a codec's delay and padding."""
    heard, meant = samples(pcm), samples(expected)
    assert len(heard) >= len(meant)
    size = 1 << (2 * len(heard)).bit_length()
    likeness = np.fft.irfft(np.fft.rfft(heard, size) * np.fft.rfft(meant, size).conj())
    delay = int(likeness[: len(heard) - len(meant) + 1].argmax())
    return pcm[2 * delay : 2 * delay + len(expected)]
