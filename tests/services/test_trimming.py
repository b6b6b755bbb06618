"""The gateway trims the leading silence of any model, here a simulated one that waits 0.6 s to speak."""

from dataclasses import replace

import numpy as np
from pytest import approx

from benchmarks.simulation.server import run
from legato.contract.talker import TextTiming
from legato_gateway.request import Audio, Words
from tests.support.simulated import Small, say

SILENT_FRAMES, FRAME_S, RATE = 50, 0.012, 1000
TIMINGS = (TextTiming(0, 9, SILENT_FRAMES, 75), TextTiming(10, 23, 75, 100))


def make_it_wait(server):
    decode, step = server.decoder.decode, server.talker.step

    def after_silence(work):
        made = [feed.slot.made for feed in work]
        results = decode(work)
        for frames, result in zip(made, results, strict=True):
            result.samples[: max(0, round((SILENT_FRAMES - frames) * FRAME_S * RATE))] = 0
        return results

    server.decoder.decode = after_silence
    server.talker.step = lambda work: [replace(spoken, timings=TIMINGS) for spoken in step(work)]


def test_every_turn_begins_with_its_sound_and_its_words_keep_their_places():
    async def script(server):
        make_it_wait(server)
        async with server.target.open(word_timestamps=True) as speech:
            return [await say(speech, "Certainly, straightaway.") for _ in range(2)]

    began_s = 0.0
    for events in run(Small(), script):
        samples = np.frombuffer(b"".join(event.pcm for event in events if isinstance(event, Audio)), "<i2")
        words = [word for event in events if isinstance(event, Words) for word in event.words]
        assert np.flatnonzero(samples)[0] == 10
        assert [word.start_s - began_s for word in words] == approx([0.01, 0.01 + 25 * FRAME_S], abs=0.002)
        began_s += len(samples) / RATE
