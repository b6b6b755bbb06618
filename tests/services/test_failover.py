"""Streams outlive the replicas that make them."""

import contextlib
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from legato import Client, OverloadedError, UnavailableError
from tests.support.deployments import agreement_db, serve_pipeline
from tests.support.servers import HTTP, free_port, wait_for
from tests.support.tap import gateway, stage

STAGES = ("talker", "code2wav")
OPENING = "The first sentence is spoken before anything goes wrong."
REST = "The second is cut off in the middle of a word by a dying stage and must not lose a single sample."


def health(server):
    return HTTP.get(f"{server.http_url}/health").status_code


@contextlib.contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def killed(process):
    process.kill()
    yield


def converse(client, seed):
    """One stream, which yields between passages, then in mid-word, and last gives all its audio."""
    # The long buffer makes it all one turn, however slow this machine is.
    with client.live(seed=seed, startup_buffer_s=60) as live:
        live.push(OPENING)
        live.flush()
        pcm = b"".join(chunk.pcm for chunk in live.until_flushed())
        yield
        live.push(REST)
        live.flush()
        chunks = live.until_flushed()
        pcm += next(chunks).pcm
        yield
        live.push(OPENING)
        live.end()
        yield pcm + b"".join(chunk.pcm for chunk in (*chunks, *live))


@pytest.fixture(scope="module")
def redundant():
    with (
        serve_pipeline("piper", stage={"num_replicas": 2}) as server,
        Client(server.grpc_address) as server.client,
    ):
        await_replicas(server)
        server.undisturbed = [list(converse(server.client, seed))[-1] for seed in range(4)]
        yield server


def await_replicas(server):
    wait_for(lambda: server.metrics()("legato_ready_replicas") == 4, "all replicas", 300)


@pytest.mark.slow
@pytest.mark.parametrize("fault", [killed, frozen], ids=["SIGKILL", "SIGSTOP"])
@pytest.mark.parametrize("name", STAGES)
def test_four_live_streams_come_through_a_fault_unchanged(redundant, name, fault):
    await_replicas(redundant)
    moved = redundant.metrics()("legato_failovers_total", stage=name)
    streams = [converse(redundant.client, seed) for seed in range(4)]
    for stream in streams:
        next(stream)
    first = 2 * STAGES.index(name)
    assert all(redundant.stage_metrics(first + n)("legato_stage_streams") for n in (0, 1)), (
        "both must be in use"
    )
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(next, streams))
        with fault(redundant.children(name)[0]):
            heard = list(threads.map(next, streams))
    assert min(map(agreement_db, heard, redundant.undisturbed)) >= 60
    assert redundant.metrics()("legato_failovers_total", stage=name) > moved


def test_a_stream_is_refused_for_memory_only_when_every_replica_is_full():
    keys = {"stage": {"num_replicas": 2}, "options": {"talker_slots": 2}}
    with (
        serve_pipeline("fake", **keys) as server,
        Client(server.grpc_address) as client,
        contextlib.ExitStack() as streams,
    ):

        def occupy(text):
            next(iter(streams.enter_context(client.synthesize(text, verbatim=True))))

        await_replicas(server)
        alone = client.synthesize(OPENING, seed=1).read()
        # Whichever replica is tried first, only the one without the wide turn has room.
        occupy("wide frames_1000000")
        occupy("frames_1000000")
        assert client.synthesize(OPENING, seed=1).read() == alone

        occupy("frames_1000000")
        with pytest.raises(OverloadedError, match="no memory"):
            client.synthesize(OPENING).read()
        assert server.metrics()("legato_refusals_total", reason="memory") == 1


@pytest.fixture(scope="module")
def _lone():
    with serve_pipeline("fake") as server, Client(server.grpc_address) as server.client:
        yield server


@pytest.fixture
def lone(_lone):
    wait_for(lambda: health(_lone) == 200, "the server to recover", 300)
    return _lone


@pytest.mark.parametrize("name", STAGES)
def test_a_stream_waits_for_its_only_replica_to_be_restarted(lone, name):
    expected = list(converse(lone.client, 1))[-1]
    stream = converse(lone.client, 1)
    next(stream)
    lone.children(name)[0].kill()
    assert list(stream)[-1] == expected


def test_a_request_that_kills_replicas_is_given_up(lone):
    restarts = lone.log.count("restarting it")
    with pytest.raises(UnavailableError, match="gave up after losing 3"):
        lone.client.synthesize("kaboom").read()
    wait_for(lambda: lone.log.count("restarting it") == restarts + 3, "three restarts")


@pytest.fixture(scope="module")
def apart():
    """A gateway that was started before its stages, one of which has a second replica."""
    ports = [free_port() for _ in range(3)]
    talker, *code2wavs = (f"localhost:{port}" for port in ports)
    limits = {"failover_timeout_s": 1}
    with contextlib.ExitStack() as stack:
        front = stack.enter_context(gateway("fake", talker, ",".join(code2wavs), limits=limits))
        front.await_log("waiting: the .* at 127.0.0.1:.* unreachable")
        front.talker = stack.enter_context(stage("talker", port=ports[0]))
        front.code2wav = stack.enter_context(stage("code2wav", port=ports[1]))
        front.client = stack.enter_context(Client(front.await_ready().grpc_address))
        front.add_code2wav = lambda: stack.enter_context(stage("code2wav", port=ports[2]))
        yield front


@pytest.mark.slow
def test_a_frozen_stage_fails_health_and_ends_its_stream_with_a_retryable_error(apart):
    stream = converse(apart.client, 1)
    next(stream)
    with frozen(psutil.Process(apart.talker.process.pid)):
        with pytest.raises(UnavailableError, match=r"talker.*stopped responding.*no replica took over"):
            list(stream)
        assert health(apart) == 503
        with pytest.raises(UnavailableError, match="talker"):
            apart.client.synthesize("Anyone there?").read()
    wait_for(lambda: health(apart) == 200, "health to return")


def test_a_draining_stage_hands_its_stream_to_a_new_replica_and_exits(apart):
    expected = list(converse(apart.client, 2))[-1]
    stream = converse(apart.client, 2)
    next(stream)
    apart.add_code2wav()
    wait_for(lambda: apart.metrics()("legato_ready_replicas", stage="code2wav") == 2, "the new replica", 300)
    apart.code2wav.process.terminate()
    assert apart.code2wav.process.wait(60) == 0
    assert list(stream)[-1] == expected
