"""Every pipeline, as its profile configures it for a GPU, filled to its capacity on the pretend device."""

import gc
from dataclasses import replace

import pytest

from benchmarks.pretend import FaultKind, pretend_cuda
from benchmarks.pretend.checkpoints import on_checkpoint
from benchmarks.reference_clip import reference_clip
from benchmarks.stages import DrivenDecoder, DrivenTalker, filled
from legato.contract.voices import Voice, VoiceSource
from legato.deploy import load_plan
from legato_code2wav.warm_up import time_decoder
from legato_talker.warm_up import time_talker

PROFILES = ["cosyvoice3", "indextts2", "ming_tts", "ming_tts_moe", "voxcpm2"]
TEXTS = ["Hi.", "A sentence of a usual length, or nearly so.", "One that goes on and on and on. " * 6]
TOO_MANY = 200
STATE_BYTES = {"cosyvoice3": (8 << 20, 8 << 20), "indextts2": (8 << 20, 8 << 20)}


@pytest.fixture(autouse=True)
def _quick_collections():
    """A talker collects garbage after each trial of its graphs, which would walk the whole test session."""
    gc.freeze()
    yield
    gc.unfreeze()


def small(stage, rows, state_bytes):
    """Few rows and little memory, so that the graphs are few and the stage is soon full."""
    return replace(stage.settings, max_num_seqs=rows, kv_cache_memory_bytes=state_bytes)


@pytest.mark.parametrize(
    ("profile", "kernels"),
    [
        *((profile, "triton") for profile in PROFILES),
        *(pytest.param(profile, "torch", marks=pytest.mark.slow) for profile in PROFILES),
    ],
)
def test_no_fault_from_start_up_to_a_full_house(tiny_checkpoint, profile, kernels):
    plan = on_checkpoint(load_plan(profile), tiny_checkpoint(profile), kernels)
    talker_bytes, decoder_bytes = STATE_BYTES.get(profile, (2 << 20, 2 << 20))
    with pretend_cuda() as talker_device:
        talker = DrivenTalker(small(plan.talker, 3, talker_bytes))
        sources = [VoiceSource([reference_clip(seconds)]) for seconds in (1.5, 6.3)]
        voices = [talker.model.prepare_voice(source) for source in sources]

    with pretend_cuda() as device:
        decoder = DrivenDecoder(small(plan.code2wav, 2, decoder_bytes), plan.chunks)
    with pretend_cuda(talker_device):
        _, sample = time_talker(talker.model, decoder.model.spec, talker.rows)
        talker_device.ready = True
        voices.append(talker.model.prepare_voice(VoiceSource([reference_clip(3.1)])))
        # A voice is prepared on a thread of its own, which may wait for the device.
        for fault in [fault for fault in talker_device.faults if fault.kind == FaultKind.BLOCKING_UPLOAD]:
            del talker_device.faults[fault]

        def talk(number):
            voice = Voice(key=f"voice {number % 3}", arrays=voices[number % 3].talker)
            resume = decoder.any_frames(1) if number == 1 else None
            return talker.open(voice, TEXTS[number % len(TEXTS)], resume=resume)

        for _ in range(2):  # the second house gets the first one's memory, and finds its voices cached
            with filled(talk, talker.model.close, TOO_MANY) as slots:
                assert talker.rows < len(slots) < TOO_MANY
                for rows in (1, 2, len(slots)):
                    talker.speak(slots[:rows], 1)
                talker.step(slots, frames=4)
        with filled(talk, talker.model.close, 1) as slots, talker_device.trace() as newcomer:
            [spoken] = talker.step(slots, frames=5)
        assert (len(spoken.frames), newcomer.round_trips) == (5, 1), "a prefill and five steps, with one wait"

    with pretend_cuda(device):
        time_decoder(decoder.model, sample, decoder.rows)
        device.ready = True

        def play(number):
            voice = Voice(key=f"voice {number % 3}", arrays=voices[number % 3].decoder)
            return decoder.open(voice, decoder.any_frames((0.3, 2.1, 9.7)[number % 3]))

        # IndexTTS2's decoder keeps next to nothing for a stream, and sets no limit.
        most = TOO_MANY if decoder.model.memory().limit_bytes else 3
        with filled(play, decoder.close, most) as segments:
            assert decoder.rows < len(segments) < TOO_MANY
            decoder.step(segments[:1])
            decoder.play(segments)
            assert all(segment.samples for segment in segments)

    faults = [*talker_device.faults, *device.faults]
    assert not faults, "\n".join(map(str, faults))
    assert talker_device.graphs and device.graphs
