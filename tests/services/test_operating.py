"""Further voices, reloading, the turn log, and who owns a stage."""

import asyncio
import contextlib
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from pytest import approx

from legato import Client
from legato.deploy import load_plan
from legato.deploy.plan import VoiceModel
from legato.errors import InvalidRequestError, NotFoundError
from legato.models.registry import PIPELINES
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.gateway import Gateway
from legato_gateway.request import Caller, Flushed, Identity, SpeechOptions
from tests.support.deployments import deploy_file
from tests.support.fake_pipeline import FAKE
from tests.support.servers import HTTP, wait_for
from tests.support.simulated import audio_s, say
from tests.support.tap import gateway, stage


@pytest.fixture(scope="module")
def stages():
    with stage("talker") as talker, stage("code2wav") as code2wav:
        yield talker, code2wav


@contextlib.asynccontextmanager
async def core(stages, folder, turn_log=None, *, await_ready=True, **keys):
    """A gateway with no ports, in this process."""
    plan = replace(load_plan(str(deploy_file(folder, "fake", **keys))), voices_dir=str(folder))
    fleet = Fleet(plan, *([service.address] for service in stages), token=None)
    running = asyncio.create_task(fleet.run())
    try:
        server = Gateway(plan, fleet, turn_log=turn_log)
        await fleet.until(lambda: not (await_ready and server.pending()))
        yield server, fleet
    finally:
        running.cancel()
        await asyncio.wait([running])


@pytest.fixture(autouse=True)
def _know_the_fake_pipeline(monkeypatch):
    monkeypatch.setitem(PIPELINES, "fake", FAKE)


async def speak(server, text="We have 21.", **options):
    async with server.open(SpeechOptions(**options)) as speech:
        return speech.sample_rate, (await say(speech, text))[0].text


async def test_further_voices_have_their_own_rate_and_language(stages, tmp_path):
    keys = {"voices": {"Anna": "de-16000", "sam": "en-8000"}, "voice_aliases": {"echo": "anna"}}
    async with core(stages, tmp_path, default_voice="sam", **keys) as (server, _):
        heard = await asyncio.gather(*(speak(server, voice=name) for name in ("anna", "echo", "", "plain")))
        assert [rate for rate, _ in heard] == [16_000, 16_000, 8000, 24_000]
        assert ["twenty" in text for _, text in heard] == [False, False, True, True]
        listed = [(voice.name, voice.language) for voice in server.built_in_voices()]
        assert listed == [("plain", ""), ("Anna", "de"), ("sam", "en")]
        with pytest.raises(InvalidRequestError, match="only language is 'de'"):
            await speak(server, voice="anna", language="fr")
        with pytest.raises(NotFoundError, match="Anna, sam"):
            await speak(server, voice="nobody")


async def test_a_reload_changes_voices_for_new_sessions_only_and_a_bad_voice_changes_nothing(
    stages, tmp_path
):
    async with core(stages, tmp_path, voices={"anna": "de-16000"}) as (server, fleet):
        old = server.plan
        async with server.open(SpeechOptions(voice="anna")) as begun:
            before_s = audio_s(await say(begun, "Hallo."))
            server.reload(replace(old, voices={"anna": VoiceModel("missing")}))
            await fleet.until(lambda: server.pending_voices()["fake/anna"])
            assert "no model named missing" in server.pending()["fake/anna"]
            assert (await speak(server, voice="anna"))[0] == 16_000
            server.reload(replace(old, voices={"anna": VoiceModel("de-8000")}))
            await fleet.until(lambda: not server.pending())
            assert (await speak(server, voice="anna"))[0] == 8000
            await asyncio.sleep(1.5)  # so that it is another turn
            events = await say(begun, "Hallo.")
            assert (audio_s(events), events[-1]) == (before_s, Flushed())
        # The old model goes with its last stream.
        async with asyncio.timeout(60):
            await fleet.until(lambda: len(fleet.code2wavs.replicas[0].status.voice_costs) == 1)


async def test_the_turn_log_says_where_each_turns_time_went(stages, tmp_path):
    log = tmp_path / "turns.jsonl"
    options = SpeechOptions(voice="plain", caller=Caller(Identity("acme"), 'call "7"', context="c1"))
    async with core(stages, tmp_path, str(log)) as (server, _):
        with server.call() as call, call.speak(options) as speech:
            speech.push("A secret")
            await asyncio.sleep(0.2)
            await say(speech, " word.")
            call.interrupt()
            call.utterance.push("Another.")
            call.utterance.end()
            await call.utterance.task
    first, second = map(json.loads, log.read_text().splitlines())
    assert "secret" not in log.read_text()
    assert (first["request_id"], first["key"], first["voice"]) == ('call "7"', "acme", "plain")
    assert first["context"] == second["context"] == "c1"
    assert (first["turn"], second["turn"], second["outcome"]) == (1, 2, "complete")
    waits_s = [first[name] for name in ("text_s", "queue_s", "talker_s", "code2wav_s", "hold_s")]
    assert sum(waits_s) == approx(first["first_audio_s"], abs=0.001)
    assert first["text_s"] >= 0.2 and first["talker_s"] > 0 and first["code2wav_s"] > 0


async def test_stages_belong_to_their_gateways_until_those_have_gone(stages, tmp_path):
    async with contextlib.AsyncExitStack() as stack:
        async with core(stages, tmp_path) as (live, _):
            rival = core(stages, tmp_path, await_ready=False, model="de-8000")
            other, fleet = await stack.enter_async_context(rival)
            await fleet.until(lambda: "another gateway whose deploy file differs in model" in other.awaited())
            async with core(stages, tmp_path, lexicon={"SQL": "sequel"}, voices={"sam": "en-8000"}) as (
                sharer,
                _,
            ):
                assert (await speak(sharer, voice="sam"))[0] == 8000
            assert (await speak(live))[0] == 24_000
        await fleet.until(lambda: not other.pending())
        assert (await speak(other))[0] == 8000


@contextlib.contextmanager
def traffic(front):
    """Requests with pauses between them, in which the stages are idle. Any failure is raised."""

    def ask():
        with Client(front.grpc_address) as client:
            while not done.wait(0.05):
                heard.append(client.synthesize("Hello.", seed=1).read())

    done, heard = threading.Event(), []
    with ThreadPoolExecutor(1) as threads:
        asking = threads.submit(ask)
        try:
            yield
        finally:
            done.set()
        asking.result()
    assert len(set(heard)) == 1


@pytest.mark.slow
def test_a_rollout_to_another_model_never_leaves_clients_without_a_server():
    """As Helm does it: each file's gateways find only that file's stages, and the old ones go last."""
    with contextlib.ExitStack() as stack:

        def release(model):
            services = [stack.enter_context(stage(name)) for name in ("talker", "code2wav")]
            front = stack.enter_context(gateway("fake", *(s.address for s in services), model=model))
            return front.await_ready(), services

        old, old_stages = release("en-16000")
        with traffic(old):
            new, _ = release("en-8000")
        with traffic(new), Client(old.grpc_address) as client, client.live(startup_buffer_s=60) as live:
            live.push("Begun on the old model.")
            live.flush()
            list(live.until_flushed())
            for service in (old, *old_stages):
                service.process.terminate()
            wait_for(lambda: HTTP.get(f"{old.http_url}/health").status_code == 503, "the drain")
            live.push("And finished on it.")
            live.end()
            assert {chunk.sample_rate for chunk in live} == {16_000}
        assert [service.process.wait(60) for service in (old, *old_stages)] == [0, 0, 0]
