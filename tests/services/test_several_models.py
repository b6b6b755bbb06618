"""Several models behind one gateway: choosing among them, overflow, and reloads that wait for a voice."""

import asyncio
import contextlib
import json
import signal
import subprocess
from collections import Counter

import numpy as np
import pytest
from pytest import approx

from legato import AsyncClient, Client, NotFoundError, OverloadedError, UnavailableError
from tests.support.api import SPEECH, VOICES, Socket, await_no_streams, http_client, only, refusal, sse_events
from tests.support.browser import chromium
from tests.support.command import legato
from tests.support.deployments import FAKE_ENV, deploy_file, voice_clip
from tests.support.gateways import fake_stages, hang_up
from tests.support.listeners import cartesia_fields
from tests.support.servers import HTTP, free_port, serve, start, wait_for

QUICK = {
    "pipeline": "fake",
    "model": "en-8000-cannot-clone",
    "voices": {"sam": "en-16000-cannot-clone", "hans": "de-12000-cannot-clone"},
    "model_aliases": ["tts-1"],
    "first_audio_budget_s": 120,
}
KEYS = {
    "options": {"decoder_slots": 1},  # one segment fills the first model
    "models": {"quick": QUICK},
    "overflow": {"to": "quick", "voices": {"anna": "sam"}},
    "voice_aliases": {"nova": "sam"},
    "api_keys": {"ops": {"key": "ops", "admin": True}, "acme": "acme"},
}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    with serve(deploy_file(folder, "fake", **KEYS), "--turn-log", folder / "turns", env=FAKE_ENV) as server:
        server.folder = folder
        with Client(server.grpc_address, api_key="ops") as client:
            for number, name in enumerate(("anna", "bob")):
                client.add_voice(name, voice_clip(number), shared=True)
        yield server
        assert "Traceback" not in server.log


@pytest.fixture
def sdk(server):
    with Client(server.grpc_address, api_key="ops") as client:
        yield client


def speak(sdk, text="Hello there.", **options):
    with sdk.synthesize(text, seed=1, **options) as stream:
        stream.read()
        return stream.result


@contextlib.contextmanager
def first_model_full(server, sdk):
    await_no_streams(server)
    with sdk.synthesize("frames_100000", verbatim=True, overflow=False) as holder:
        assert next(holder).model == "fake"
        yield
    await_no_streams(server)


@pytest.mark.parametrize(
    ("options", "model", "rate"),
    [
        ({}, "fake", 24_000),
        ({"model": "QUICK"}, "quick", 8000),
        ({"model": "tts-1", "voice": "alloy"}, "quick", 8000),
        ({"model": "tts-1-hd", "voice": "alloy"}, "fake", 24_000),
        ({"voice": "plain"}, "fake", 24_000),
        ({"voice": "anna"}, "fake", 24_000),
        ({"voice": "Sam"}, "quick", 16_000),
        ({"voice": "nova"}, "quick", 16_000),
        ({"voice": "sam", "ref_audio": voice_clip(0)}, "fake", 24_000),
        ({"model": "quick", "language": "de-AT"}, "quick", 12_000),
    ],
    ids=lambda value: str(value)[:50],
)
def test_the_model_or_else_the_voice_or_else_the_language_chooses(sdk, options, model, rate):
    result = speak(sdk, **options)
    assert (result.model, result.sample_rate) == (model, rate)


def test_a_named_model_is_never_replaced(sdk):
    with pytest.raises(NotFoundError, match="quick has: default, plain, hans, sam"):
        speak(sdk, model="quick", voice="anna")
    with pytest.raises(NotFoundError, match=r"not served here.*quick"):
        speak(sdk, model="slow")


def test_every_listing_has_every_model(server, sdk):
    assert sdk.info().models == ("fake", "quick")
    assert (sdk.info("quick").sample_rate, sdk.info("quick").can_clone) == (8000, False)
    owners = {"plain": "fake", "sam": "quick", "hans": "quick", "anna": "fake", "bob": "fake"}
    assert {voice.name: voice.model for voice in sdk.voices()} == owners
    with http_client(server, "ops") as http:
        cards = {card["id"]: card for card in http.get("/v1/models").json()["data"]}
        assert [cards[name]["name"] for name in ("fake", "quick", "tts-1")] == ["fake", "quick", "quick"]
        assert [cards[name]["capabilities"]["can_clone"] for name in ("fake", "quick")] == [True, False]
        assert http.get(VOICES).json()["models"] == owners
        assert set(http.get(VOICES, params={"model": "quick"}).json()["models"]) == {"plain", "sam", "hans"}


def test_a_full_model_overflows_at_its_own_rate_and_is_counted(server, sdk):
    text = "We have 21 of them. And more."
    with sdk.synthesize(text, model="quick", seed=1, sample_rate=24_000, word_timestamps=True) as direct:
        expected = np.frombuffer(direct.read(), "<i2")
    with first_model_full(server, sdk):
        before = server.metrics()
        with sdk.synthesize(text, seed=1, word_timestamps=True) as stream:
            heard = np.frombuffer(stream.read(), "<i2")
        after = server.metrics()
    assert (stream.result.model, stream.result.sample_rate) == ("quick", 24_000)
    assert len(heard) == len(expected) and np.median(np.abs(heard - expected.astype(float))) < 2
    assert [(w.text, w.text_start, w.start_s) for w in stream.words] == [
        (w.text, w.text_start, approx(w.start_s, abs=0.3)) for w in direct.words
    ]
    for name, labels, growth in (
        ("legato_overflows_total", {"model": "fake"}, 1),
        ("legato_model_requests_total", {"model": "quick", "outcome": "complete"}, 1),
        ("legato_model_playbacks_total", {"model": "quick"}, 1),
        ("legato_refusals_total", {}, 0),
    ):
        assert after(name, **labels) - before(name, **labels) == growth, name
    rows = [json.loads(line) for line in (server.folder / "turns").read_text().splitlines()]
    last = [row for row in rows if row["request_id"] == stream.result.request_id][-1]
    assert (last["model"], last["outcome"]) == ("quick", "complete")


def test_only_the_default_and_mapped_voices_overflow(server, sdk):
    with Client(server.grpc_address, api_key="acme") as acme:
        sdk.delete_voice("anna")
        acme.add_voice("anna", voice_clip(5))
        sdk.add_voice("anna", voice_clip(0), shared=True)
        with first_model_full(server, sdk):
            assert speak(sdk, voice="anna").duration_s == approx(
                speak(sdk, voice="sam").duration_s, abs=0.001
            )
            assert [speak(sdk, **options).model for options in ({"voice": "alloy"}, {"language": "de"})] == [
                "quick"
            ] * 2
            for client, options in (
                (sdk, {"voice": "bob"}),
                (sdk, {"voice": "plain"}),
                (acme, {"voice": "anna"}),
                (sdk, {"ref_audio": voice_clip(0)}),
                (sdk, {"overflow": False}),
                (sdk, {"language": "fr"}),
                (sdk, {"voice": "anna", "language": "de"}),
                (sdk, {"text": "你好，很高兴认识你。"}),
            ):
                with pytest.raises(OverloadedError):
                    speak(client, **options)


def test_bench_does_not_count_the_overflow_model(server, sdk):
    with first_model_full(server, sdk):
        flags = ("--server", server.grpc_address, "--api-key", "ops", "--duration", 0.5, "--json")
        (run,) = json.loads(legato("bench", *flags)[0])["runs"]
    assert run["refused"] > run["admitted"] == 0


def test_every_http_reply_names_the_model_that_spoke(server, sdk):
    def models():
        raw = http.post(SPEECH, json={"input": "Hi.", "response_format": "pcm"})
        events = http.post(SPEECH, json={"input": "Hi.", "stream": True})
        cartesia = [
            http.post(path, json=cartesia_fields(transcript="Hi.")) for path in ("/tts/bytes", "/tts/sse")
        ]
        assert raw.headers["X-Legato-Sample-Rate"] == "24000"
        named = {reply.headers["X-Legato-Model"] for reply in (raw, events, *cartesia)}
        return named | {sse_events(events.text)[-1]["model"]}

    with http_client(server, "ops") as http:
        assert models() == {"fake"}
        assert http.post(SPEECH, json={"input": "Hi.", "model": "quick"}).headers["X-Legato-Model"] == "quick"
        with first_model_full(server, sdk):
            assert models() == {"quick"}
            assert (
                refusal(http.post(SPEECH, json={"input": "Hi.", "stream": True, "overflow": False}))[0] == 429
            )


def test_a_session_keeps_the_model_that_it_began_with(server, sdk):
    with Socket(server, "ops") as socket:
        socket.send("session.config", response_format="pcm")
        with first_model_full(server, sdk):
            first = socket.say("One.")
        second = socket.say("Two.")
    starts = only("audio.start", [*first, *second])
    assert [(start["model"], start["sample_rate"]) for start in starts] == [("quick", 24_000)] * 2


def test_text_that_is_read_again_keeps_its_flushes_offsets_and_hidden_blocks(server, sdk):
    with first_model_full(server, sdk), sdk.live(word_timestamps=True) as live:
        live.push("<think>dropped")
        live.interrupt()
        live.flush()
        assert list(live.until_flushed()) == []
        live.push("<think>a")
        live.push(" secret</think>One. ")
        live.flush()
        live.push("Two.")
        live.flush()
        assert {chunk.model for chunk in live.until_flushed()} == {"quick"}
        live.interrupt()
        live.push("Three.")
        live.end()
        assert {chunk.sample_rate for chunk in live} == {24_000}
    text = "<think>dropped<think>a secret</think>One. Two.Three."
    spoken = [word for word in live.words if word.end_s > word.start_s]
    assert [text[word.text_start : word.text_end] for word in spoken] == [word.text for word in spoken]
    assert [word.text.rpartition(">")[2] for word in spoken] == ["One.", "Two.", "Three."]


def test_the_playground_offers_each_model_and_says_when_another_spoke(server, sdk):
    with chromium() as browser, browser.new_page() as page:
        page.set_default_timeout(60_000)
        page.goto(server.http_url)
        page.fill("#key", "ops")
        page.press("#key", "Enter")
        page.fill("#text", "Hi.")
        page.select_option("#models", "quick")
        page.select_option("#voice", "hans")
        assert page.locator("#voice option").all_inner_texts() == [
            "Default",
            "hans (de)",
            "plain (en)",
            "sam (en)",
        ]
        assert page.is_hidden("#cloning")
        page.select_option("#models", "fake")
        page.wait_for_selector("#cloning")
        with first_model_full(server, sdk):
            page.click("#speak")
            page.wait_for_selector("#status:has-text('Finished, spoken by quick')")


def change(server, voices, **keys):
    """Writes a file with these further voices for `quick`, and sends SIGHUP."""
    quick = QUICK | {"voices": QUICK["voices"] | voices, "default_voice": keys.pop("default_voice", "")}
    deploy_file(server.folder, "fake", **KEYS | {"models": {"quick": quick}} | keys)
    server.process.send_signal(signal.SIGHUP)


def pending(server):
    return HTTP.get(f"{server.http_url}/health").json().get("pending", {})


def test_a_voice_that_never_loads_holds_up_nothing(server, sdk):
    never, late = (str(server.folder / f"{name}.gate") for name in ("never", "late"))
    voices = {"a-stuck": never, "late": late, "new": "en-11025"}
    change(server, voices, default_voice="late", api_keys={"ops": KEYS["api_keys"]["ops"]})
    with http_client(server, "acme") as http:
        wait_for(lambda: http.get(VOICES).status_code == 401, "the key to go")
    wait_for(lambda: set(pending(server)) == {"quick/a-stuck", "quick/late"}, "the voice that can load")
    assert server.metrics()("legato_pending_voices", model="quick") == 2
    assert HTTP.get(f"{server.http_url}/health?all=true").status_code == 503
    assert [speak(sdk, model="quick", voice=voice).sample_rate for voice in ("new", "")] == [11_025, 8000]
    with pytest.raises(UnavailableError, match="still loading"):
        speak(sdk, voice="a-stuck")

    (server.folder / "late.gate").touch()
    wait_for(lambda: set(pending(server)) == {"quick/a-stuck"}, "the late voice")
    assert speak(sdk, model="quick").sample_rate == 24_000

    server.children("talker")[1].kill()
    server.await_log("restarting it")
    wait_for(lambda: set(pending(server)) == {"quick/a-stuck"}, "the restarted stage")
    assert speak(sdk, voice="new").sample_rate == 11_025

    deploy_file(server.folder, "fake", **KEYS)
    assert hang_up(server) == "in force"
    assert pending(server) == {}


@pytest.mark.slow
def test_serve_waits_as_long_as_a_reloaded_drain_timeout_allows(tmp_path):
    with serve(deploy_file(tmp_path, "fake", limits={"drain_timeout_s": 0}), env=FAKE_ENV) as server:
        deploy_file(tmp_path, "fake", limits={"drain_timeout_s": 120})
        assert hang_up(server) == "in force"
        with Client(server.grpc_address) as client, client.live() as live:
            live.push("Begun before the stop")  # unfinished text keeps the session open
            wait_for(lambda: server.metrics()("legato_open_streams"), "the session")
            server.process.terminate()
            with pytest.raises(subprocess.TimeoutExpired):  # by the old file it would be killed after 5 s
                server.process.wait(7)
            live.end()
            assert live.read()
        assert server.process.wait(60) == 0


@pytest.mark.slow
def test_a_start_that_waits_for_a_voice_serves_the_rest_and_takes_a_reload(tmp_path):
    deploy = deploy_file(tmp_path, "fake", voices={"stuck": str(tmp_path / "never.gate")})
    with start("serve", deploy, "--grpc-port", 0, "--http-port", 0, env=FAKE_ENV) as server:
        address, server.http_url = server.await_log(r"listening on (\S+) and (\S+)").groups()
        server.await_log("waiting: fake/stuck: the voice is still loading")
        with Client(address) as client:
            assert speak(client).model == "fake"
            deploy_file(tmp_path, "fake", voices={"bad": "missing"})
            assert hang_up(server) == "in force"
            assert "no model named missing" in pending(server.await_ready())["fake/bad"]
            assert speak(client).model == "fake"


@pytest.mark.slow
def test_a_model_that_is_down_or_broken_stops_no_other(tmp_path):
    models = {"quick": QUICK, "broken": {"pipeline": "fake", "model": "missing"}}
    deploy = deploy_file(tmp_path, "fake", models=models)
    with fake_stages() as quick, fake_stages() as broken:
        wiring = [f"--{stage}=127.0.0.1:{free_port()}" for stage in ("talker", "code2wav")]
        wiring += [
            flag.replace("=", f"={name}=")
            for name, flags in (("quick", quick), ("broken", broken))
            for flag in flags
        ]
        ports = ("--grpc-port", 0, "--http-port", 0)
        with start("gateway", deploy, *ports, *wiring[:-1], env=FAKE_ENV) as gateway:
            gateway.await_log("Error: the model broken has no code2wav: add --code2wav broken=")
        with start("gateway", deploy, *ports, *wiring, env=FAKE_ENV) as gateway:
            reasons = pending(gateway.await_ready())
            assert set(reasons) == {"fake", "broken"} and "no model named missing" in reasons["broken"]
            with Client(gateway.grpc_address) as client:
                assert speak(client, voice="sam").model == "quick"
                assert {voice.name for voice in client.voices()} == {"plain", "sam", "hans"}
                for options in ({}, {"model": "broken"}):
                    with pytest.raises(UnavailableError):
                        speak(client, **options)
            assert gateway.metrics()("legato_model_ready_replicas", model="fake") == 0


@pytest.mark.slow
@pytest.mark.torch
def test_piper_speaks_to_the_crowd_that_cosyvoice3_has_no_room_for(tmp_path):
    legato("random-checkpoint", "cosyvoice3", tmp_path / "tiny")
    (tmp_path / "deploy.yaml").write_text(
        "pipeline: cosyvoice3\nmodel: ./tiny\ndefault_voice: host\n"
        # Here both models share the CPU, so Piper is told to admit everyone however busy that is.
        "models: {quick: {pipeline: piper, scheduling: fifo, first_audio_budget_s: 60}}\n"
        "overflow: {to: quick}\n"
    )
    text = "The small boat drifted slowly past the old harbour wall while the gulls kept circling."

    async def listen(client, **options):
        try:
            async with client.synthesize(text, **options) as stream:
                chunk = await anext(stream)
                await everyone.wait()  # each keeps its room until all have had an answer
                return chunk.model, chunk.sample_rate
        except OverloadedError:
            await everyone.wait()
            return "refused", 0

    async def crowd(voices):
        async with AsyncClient(server.grpc_address) as client:
            return await asyncio.gather(*(listen(client, voice=voice) for voice in voices))

    with serve(tmp_path / "deploy.yaml", "--device", "cpu") as server:
        with Client(server.grpc_address) as client:
            for number, name in enumerate(("host", "guest")):
                client.add_voice(name, voice_clip(number), transcript="Hello.")
        voices = ["", "guest"] * 16
        everyone = asyncio.Barrier(len(voices))
        heard = asyncio.run(crowd(voices))
    print("default:", Counter(heard[::2]), "unmapped:", Counter(heard[1::2]))
    assert ("cosyvoice3", 24_000) in heard
    assert set(heard[::2]) - {("cosyvoice3", 24_000)} == {("quick", 24_000)}
    assert {model for model, _ in heard[1::2]} - {"cosyvoice3"} == {"refused"}
