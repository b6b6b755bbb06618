"""The same tiny model on either engine, and requests that any of the models accepts."""

from dataclasses import replace
from unittest.mock import patch

import numpy as np

from legato.contract.pipeline import resolve
from legato.contract.settings import StageSettings
from legato.contract.talker import TalkRequest
from legato.contract.voices import Clip, Voice, VoiceSource
from legato.engine.state import DeviceState
from legato.models.registry import find_pipeline

PIPELINES = ["cosyvoice3", "indextts2", "ming_tts", "ming_tts_moe"]
FRAMES = 50
ON_THE_CUDA_WHEEL = {"compilation_config": {"custom_ops": ["none"]}}
TEXT = "The river rose all night, and by morning the lower road was gone."


def load_talker(pipeline, folder, engine, **overrides):
    """Fewer rows than the tests have streams, and a prefill slice shorter than their prompts."""
    fields = {
        "max_num_seqs": 3,
        "max_num_batched_tokens": 48,
        "max_model_len": 512,
        "kv_cache_memory_bytes": 8 << 20,
        "enforce_eager": True,
        "engine_args": ON_THE_CUDA_WHEEL,
    }
    settings = StageSettings(pipeline, str(folder), engine=engine, **fields | overrides)
    return resolve(find_pipeline(pipeline).talker)(settings)


def hum(seed, rate=16_000):
    time = np.arange(2 * rate) / rate
    noise = np.random.default_rng(seed).standard_normal(len(time))
    return Clip(
        (0.3 * np.sin(2 * np.pi * (110 + 30 * seed) * time) + 0.02 * noise).astype(np.float32), rate, "Hm."
    )


def requests_for(talker, count):
    """Each in a voice of its own."""
    voices = [talker.prepare_voice(VoiceSource([hum(seed)])).talker for seed in range(count)]
    return [
        TalkRequest(
            TEXT + " So it goes." * seed, seed, Voice(key=str(seed), arrays=arrays), max_frames=FRAMES
        )
        for seed, arrays in enumerate(voices)
    ]


def never_stopping():
    """A context in which only a cap ends a stream."""
    fetch = DeviceState.fetch

    def without_stops(state, spoken):
        results = fetch(state, spoken)
        return replace(results, stop=[False] * len(results.stop))

    return patch.object(DeviceState, "fetch", without_stops)


def assert_same(frames, expected):
    np.testing.assert_array_equal(frames.tokens, expected.tokens)
    np.testing.assert_allclose(frames.latents, expected.latents, atol=1e-4, rtol=0)
