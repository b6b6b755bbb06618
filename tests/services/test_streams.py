"""What a listener gets from the streaming core, on the fake model."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from legato import Client, InvalidRequestError, Outcome, OverloadedError, SynthesisError, TimedOutError
from legato.contract.settings import StageSettings
from tests.support.deployments import serve_pipeline, voice_clip
from tests.support.fake_model import FakeDecoder, FakeTalker
from tests.support.servers import wait_for
from tests.support.solo import speak_whole

ENDLESS = "frames_1000000"


def expected(text, **options):
    settings = StageSettings("fake", "none")
    return speak_whole(FakeTalker(settings), FakeDecoder(settings), text, **options)[1]


def speak(client, text, **options):
    return client.synthesize(text, verbatim=True, **options)


def await_idle(fake):
    for stage in (fake.talker, fake.code2wav):
        wait_for(lambda stage=stage: stage.metrics()("legato_stage_streams") == 0, "the stage to be idle")
    wait_for(lambda: fake.gateway.metrics()("legato_open_streams") == 0, "the gateway to be idle")


@pytest.mark.parametrize("frames", [1, 4, 5, 6, 9, 10, 11, 14, 15, 16, 20, 25])
def test_each_frame_is_heard_once_wherever_the_talker_stops(fake, frames):
    audio = speak(fake.client, f"frames_{frames}", seed=1)
    pcm = audio.read()
    assert len(pcm) == frames * 960 * 2
    assert pcm == expected(f"frames_{frames}", seed=1)
    assert [chunk.last for chunk in fake.code2wav_tap.sent("chunk")].count(True) == 1
    assert audio.result.outcome is Outcome.COMPLETE


def test_no_frames_for_real_text_is_an_error(fake):
    with pytest.raises(SynthesisError, match="made nothing"):
        speak(fake.client, "frames_0").read()


def test_a_models_error_ends_its_own_stream_only(fake):
    with pytest.raises(SynthesisError, match="said nope"):
        speak(fake.client, "This much is fine to say. But nope.").read()
    assert speak(fake.client, "frames_30", seed=2).read() == expected("frames_30", seed=2)


def test_nothing_is_dropped_while_code2wav_is_held(fake):
    held = iter([2.0])
    fake.code2wav_tap.on_response = lambda response: (
        response.HasField("decoded") and time.sleep(next(held, 0))
    )
    assert speak(fake.client, "frames_24", seed=3).read() == expected("frames_24", seed=3)


def test_the_first_chunk_is_the_same_ten_times_over(piper_server):
    with Client(piper_server.grpc_address) as client:
        firsts = set()
        for _ in range(10):
            with client.synthesize("The same short sentence.", seed=1) as audio:
                firsts.add(len(next(iter(audio)).pcm))
    assert len(firsts) == 1


def test_twenty_requests_take_turns_in_steps_of_two_rows(fake):
    with ThreadPoolExecutor(20) as threads:
        heard = list(threads.map(lambda seed: speak(fake.client, "frames_60", seed=seed).read(), range(20)))
    assert heard == [expected("frames_60", seed=seed) for seed in range(20)]
    for stage in (fake.talker, fake.code2wav):
        series = stage.metrics()
        assert series("legato_stage_batch_rows_bucket", le="2.0") == series("legato_stage_batch_rows_count")


def test_a_replaced_voice_goes_to_later_streams_only(fake):
    old, new = voice_clip(1), voice_clip(2)
    fake.client.add_voice("ada", old)
    replaced = threading.Event()
    fake.code2wav_tap.on_response = lambda response: response.decoded.sample_offset and not replaced.wait(60)
    with speak(fake.client, "frames_50", voice="Ada", seed=1) as audio:
        chunks = iter(audio)
        first = next(chunks).pcm
        fake.client.add_voice("ada", new, replace=True)
        replaced.set()
        assert first + b"".join(chunk.pcm for chunk in chunks) == expected("frames_50", seed=1, ref_audio=old)
    assert speak(fake.client, "frames_50", voice="ada", seed=1).read() == expected(
        "frames_50", seed=1, ref_audio=new
    )


def test_a_voice_travels_to_a_stage_once(fake):
    for _ in range(2):
        speak(fake.client, "frames_5", ref_audio=voice_clip(3)).read()
    assert len(fake.talker_tap.sent("voice")) == len(fake.code2wav_tap.sent("voice")) == 1


@pytest.mark.parametrize(
    "moment",
    [
        lambda response: response.HasField("opened"),
        lambda response: response.HasField("decoded"),
        lambda response: response.decoded.sample_offset > 20 * 960,
        lambda response: response.decoded.sample_offset + len(response.decoded.pcm) // 2 == 50 * 960,
    ],
    ids=["queued", "before first audio", "midway", "on the last chunk"],
)
def test_hanging_up_frees_the_slots_and_spares_a_bystander(fake, moment):
    reached, gone = threading.Event(), threading.Event()

    def hold(response):
        if moment(response) and not reached.is_set():
            reached.set()
            gone.wait(60)

    fake.code2wav_tap.on_response = hold
    with ThreadPoolExecutor(1) as threads:
        with fake.client.live(verbatim=True) as leaver:
            leaver.push("frames_50")
            leaver.end()
            assert reached.wait(60)
            bystander = threads.submit(lambda: speak(fake.client, "frames_99", seed=4).read())
        assert bystander.result() == expected("frames_99", seed=4)
    await_idle(fake)
    gone.set()


def test_the_metrics_show_a_gap_that_the_listener_hung_up_in(fake):
    def totals():
        series = fake.gateway.metrics()
        return (
            series("legato_underrun_seconds_sum"),
            series("legato_playbacks_total", continuous="false"),
            series("legato_gaps_total", stage="code2wav"),
        )

    await_idle(fake)
    before, gone = totals(), threading.Event()
    fake.code2wav_tap.on_response = lambda response: response.decoded.sample_offset and not gone.wait(60)
    began = time.monotonic()
    with speak(fake.client, "frames_50") as audio:
        heard_s = len(next(iter(audio)).pcm) / 2 / 24_000
        time.sleep(heard_s + 0.3)
    await_idle(fake)
    longest_possible_s = time.monotonic() - began - heard_s
    gone.set()
    underrun_s, broken, blamed = (after - earlier for after, earlier in zip(totals(), before, strict=True))
    assert 0.3 <= underrun_s <= longest_possible_s
    assert (broken, blamed) == (1, 1)


def test_one_request_id_is_in_all_three_logs_and_the_text_in_none(fake):
    audio = speak(fake.client, "A closely guarded secret.")
    audio.read()
    for service in (fake.gateway, fake.talker, fake.code2wav):
        service.await_log(f"request {audio.result.request_id}")
        assert "guarded" not in service.log


@pytest.mark.parametrize(
    ("param", "value"),
    [
        ("speed", float("nan")),
        ("instructions", "Whisper."),
        ("extra_params", {"mood": 1}),
        ("speaker_embedding", [0.5]),
        ("startup_buffer_s", -1),
    ],
)
def test_what_the_model_cannot_do_is_refused_by_name(fake, param, value):
    with pytest.raises(InvalidRequestError) as raised:
        fake.client.synthesize("Hello.", **{param: value}).read()
    assert raised.value.param == param


def test_speed_shortens_the_audio_of_a_model_that_has_no_speed(fake):
    assert len(speak(fake.client, "frames_50", speed=2).read()) == 25 * 960 * 2


@pytest.fixture(scope="module")
def tight():
    limits = {"idle_timeout_s": 3, "max_queued_files": 1}
    keys = {
        "options": {"decoder_slots": 1, "invents_voice": True},
        "stage": {"max_num_seqs": 1},
        "limits": limits,
    }
    with serve_pipeline("fake", **keys) as server:
        yield server


@pytest.fixture
def tight_client(tight):
    wait_for(lambda: tight.metrics()("legato_open_streams") == 0, "earlier streams to end")
    with Client(tight.grpc_address) as client:
        yield client


@pytest.mark.parametrize(
    ("options", "segments"), [({}, 1), ({"voice": "plain"}, 2), ({"split": "sentence"}, 2)]
)
def test_a_model_that_invents_voices_keeps_to_one(tight_client, options, segments):
    with tight_client.synthesize("This is one. This is another.", whole_file=True, **options) as audio:
        assert len({chunk.segment for chunk in audio}) == segments


@pytest.mark.slow
def test_a_client_that_never_reads_stalls_and_is_dropped(tight, tight_client):
    before = tight.metrics()("legato_audio_seconds_total")
    with speak(tight_client, ENDLESS) as audio:
        next(iter(audio))
        wait_for(lambda: tight.metrics()("legato_open_streams") == 0, "the stream to be dropped")
    # What fits in gRPC's windows, out of eleven hours.
    assert tight.metrics()("legato_audio_seconds_total") - before < 1000


def test_a_client_that_sends_no_text_is_dropped(tight_client):
    with tight_client.live() as live, pytest.raises(TimedOutError, match="no text"):
        list(live)


def test_when_memory_is_short_a_listener_is_refused_and_a_whole_file_waits(tight, tight_client):
    with ThreadPoolExecutor(2) as threads:
        with speak(tight_client, ENDLESS) as hog:
            next(iter(hog))
            with pytest.raises(OverloadedError, match="no memory") as refusal:
                speak(tight_client, "frames_9").read()
            assert refusal.value.retry_after_s > 0
            file = threads.submit(lambda: speak(tight_client, "frames_9", seed=1, whole_file=True).read())
            wait_for(lambda: file.done() or tight.metrics()("legato_queued_files") == 1, "the file")
        assert file.result() == expected("frames_9", seed=1)
    assert tight.metrics()("legato_refusals_total", reason="memory") == 1


@pytest.mark.slow
def test_slow_hardware_holds_the_start_back_and_refuses_a_second_listener():
    # A step takes 0.6 s and decodes at most 0.4 s of audio.
    keys = {"options": {"step_s": 0.6}, "stage": {"max_num_seqs": 1}, "first_audio_budget_s": 0.75}
    with serve_pipeline("fake", chunking="fixed", **keys) as server, Client(server.grpc_address) as client:
        with client.live(verbatim=True) as first:
            first.push("A sentence of some three seconds in all.")
            first.end()
            server.await_log("start is held back")
            with pytest.raises(OverloadedError, match="could not keep"):
                speak(client, "A second sentence, of about the same length.").read()
            list(first)
        assert first.result.first_audio_s > 1.2
        assert server.metrics()("legato_refusals_total", reason="code2wav") >= 1
