"""Drives the two stages of VoxCPM2 and Ming directly."""

import numpy as np

from legato.contract.decoder import DecodeRequest
from legato.contract.frames import Frames
from legato.contract.pipeline import resolve
from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import Clip, Voice, VoiceSource
from legato.models.registry import PIPELINES
from tests.support.decoding import decode_jobs, feed

SENTENCE = "The quick brown fox jumps over the lazy dog."


def load_talker(pipeline, folder, **settings):
    return resolve(PIPELINES[pipeline].talker)(StageSettings(pipeline, str(folder), **settings))


def load_decoder(pipeline, folder, **settings):
    return resolve(PIPELINES[pipeline].decoder)(StageSettings(pipeline, str(folder), **settings))


def clip(seconds=1.3, rate=16_000, transcript="", seed=0):
    rng = np.random.default_rng(seed)
    times = np.arange(int(seconds * rate)) / rate
    tone = np.sin(2 * np.pi * rng.uniform(100, 400) * times) * np.sin(2 * np.pi * 3 * times)
    return Clip((0.3 * tone + rng.normal(0, 0.05, len(times))).astype(np.float32), rate, transcript)


def voices(talker, *clips):
    """The voice of these clips, as the talker and as the decoder see it."""
    prepared = talker.prepare_voice(VoiceSource(clips))
    key = str(hash(tuple((one.samples.tobytes(), one.transcript) for one in clips)))
    return Voice(key=key, arrays=prepared.talker), Voice(key=key, arrays=prepared.decoder)


def play(decoder, frames, chunk=None, voice=None, first_frame=0):
    slot = decoder.open(DecodeRequest(0, voice or Voice(), first_frame))
    chunk = chunk or len(frames)
    starts = range(0, len(frames), chunk)
    audio = [feed(decoder, slot, frames[start : start + chunk], start == starts[-1]) for start in starts]
    decoder.close(slot)
    return np.concatenate(audio)


def assert_close(ours, theirs, tolerance=1e-4):
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    assert ours.shape == theirs.shape
    assert np.abs(theirs).max() > 10 * tolerance, "too faint to tell anything from"
    assert np.abs(ours - theirs).max() <= tolerance


def mixed_requests(talker, pipeline):
    """Three requests that differ in length, voice, seed and solver settings."""
    params = {"cfg_value": 3} if pipeline == "voxcpm2" else {"cfg": 1, "temperature": 1.5}
    return [
        TalkRequest(SENTENCE, 1, voices(talker, clip(transcript="Some words."))[0]),
        TalkRequest("Hello.", 2**63 - 1, params=params),
        TalkRequest("Rain fell all night.", 3, voices(talker, clip(0.6, 8000, seed=1))[0]),
    ]


def random_frames(decoder, length, seed=0):
    spec = decoder.spec
    latents = np.random.default_rng(seed).standard_normal((length, spec.latent_width), np.float32)
    return Frames(np.ones((length, spec.token_width), np.int32), latents)


def play_together(decoder, segments, chunks):
    """Decode several segments in shared steps. Each joins a step after the last, with its own chunk size."""
    jobs = [(DecodeRequest(0), frames, chunk) for frames, chunk in zip(segments, chunks, strict=True)]
    return decode_jobs(decoder, jobs, stagger=1)
