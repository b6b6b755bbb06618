"""The vendors' SDKs, Pipecat and LiveKit, unmodified, against the fake model. scripts/test-clients runs this.

The programs in stock_clients/ make the calls, in one process for Python and one for Node.
"""

import base64
import contextlib
import json
import os
import re
import select
import subprocess
from pathlib import Path

import httpx
import pytest

from legato import Client
from tests.support.certificates import self_signed
from tests.support.deployments import serve_pipeline, voice_clip
from tests.support.listeners import SEEDED
from tests.support.programs import CLIENTS_PYTHON, require
from tests.support.servers import wait_for
from tests.support.sound import decode, samples

pytestmark = pytest.mark.clients

FOLDER = Path(__file__).with_name("stock_clients")
KEY = "the-key"
TEXT = "Your table is ready. Please follow me."
REPLY = (
    "Thank you. Your **big** order of $4.75 is on [our page](https://example.com/a) and should reach "
    "your door before the end of this week. Is there anything else that I can do for you today?"
)
PATIENCE_S = 90

# Each is a runtime, a module of stock_clients/, and a route that the module knows.
PLUGINS = [f"{vendor}{how}" for vendor in ("cartesia", "elevenlabs", "deepgram") for how in ("", " http")]
CLIENTS = [
    *(f"python sdks cartesia {how}" for how in ("http", "sse", "socket")),
    *(f"python sdks elevenlabs {how}" for how in ("http", "timestamps", "socket")),
    *(f"python sdks deepgram {how}" for how in ("http", "socket")),
    *(f"node sdks cartesia {how}" for how in ("http", "socket")),
    *(f"node sdks elevenlabs {how}" for how in ("http", "timestamps")),
    *(f"python {framework}_agent {route}" for framework in ("pipecat", "livekit") for route in PLUGINS),
    *(f"node livekit_agent {route}" for route in PLUGINS[::2]),
]
TRACKING_WORDS = [
    *(f"python pipecat_agent cartesia{how}" for how in ("", " telephone")),
    *(f"python pipecat_agent elevenlabs{how}" for how in ("", " tokens", " http")),
    *(
        f"{runtime} livekit_agent {route}"
        for runtime in ("python", "node")
        for route in ("cartesia", "elevenlabs")
    ),
]


class Drivers:
    """Starts each runtime's driver when it is first needed, and again after a call has hung."""

    def __init__(self, certificate):
        trust = dict.fromkeys(("SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS"), str(certificate))
        self._environment = {
            "PATH": os.environ["PATH"],
            "LOGURU_LEVEL": "WARNING",
            "DO_NOT_TRACK": "1",
            **trust,
        }
        self._commands = {"python": [CLIENTS_PYTHON, "driver.py"], "node": [require("node"), "driver.mjs"]}
        self._running = {}

    def call(self, client, function, server, **arguments):
        runtime, module, *route = client.split()
        if runtime not in self._running:
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
            self._running[runtime] = subprocess.Popen(
                self._commands[runtime], cwd=FOLDER, env=self._environment, **pipes
            )
        driver = self._running[runtime]
        call = {"module": module, "function": function, "url": server.http_url, "key": KEY, **arguments}
        print(json.dumps(call | ({"route": " ".join(route)} if route else {})), file=driver.stdin, flush=True)
        if not (select.select([driver.stdout], [], [], PATIENCE_S)[0] and (line := driver.stdout.readline())):
            self.close()
            pytest.fail(f"{client} hung or crashed")
        return json.loads(line)

    def result(self, *call, **arguments):
        answer = self.call(*call, **arguments)
        assert "error" not in answer, answer["error"]
        return answer["result"]

    def close(self):
        while self._running:
            with self._running.popitem()[1] as driver:
                driver.kill()


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """Two of the SDKs open only `wss://`."""
    return self_signed(tmp_path_factory.mktemp("tls"))


@pytest.fixture(scope="module")
def drivers(tls):
    with contextlib.closing(Drivers(tls[0])) as drivers:
        yield drivers


@contextlib.contextmanager
def serving(tls, **keys):
    with serve_pipeline(
        "fake", "--api-key", KEY, "--tls-cert", tls[0], "--tls-key", tls[1], **keys
    ) as server:
        with Client(server.grpc_address, api_key=KEY, tls=tls[0]) as server.client:
            yield server
        assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def server(tls):
    """Its model stores no voices, so the clients' hosted voices mean the default one."""
    with serving(tls, model="cannot-clone", **SEEDED) as server:
        yield server


@contextlib.contextmanager
def busy(tls, **limits):
    """A server with one utterance that stays open."""
    limits |= {"idle_timeout_s": 600, "drain_timeout_s": 600}
    with serving(tls, limits=limits) as server, server.client.synthesize(TEXT * 500) as held:
        next(iter(held))
        yield server


@pytest.fixture(scope="module")
def full(tls):
    with busy(tls, max_open_streams=1) as server:
        yield server


@pytest.fixture(scope="module")
def stopping(tls):
    with busy(tls) as server:
        server.process.terminate()
        wait_for(lambda: httpx.get(f"{server.http_url}/health", verify=False).status_code == 503, "the drain")
        yield server


def sounding_s(pcm, rate=24_000):
    """The fake model is never quiet, so this leaves out just the pauses, which differ by client."""
    return (abs(samples(pcm)) > 1000).sum() / rate


@pytest.mark.parametrize("client", CLIENTS)
def test_it_speaks_with_only_its_url_and_key_changed(drivers, server, client):
    result = drivers.result(client, "speak", server, voice=None, text=TEXT)
    heard_s = sounding_s(base64.b64decode(result["audio"]), result["rate"])
    assert heard_s == pytest.approx(sounding_s(server.client.synthesize(TEXT).read()), abs=0.06)
    if re.search("sse|timestamps|sdks cartesia socket", client):
        assert result["words"] == TEXT.split()


@pytest.mark.parametrize("client", TRACKING_WORDS)
def test_after_an_interruption_the_history_holds_the_words_that_were_played(drivers, server, client):
    result = drivers.result(client, "interrupt", server, text=REPLY, after_s=6.5)
    played, rate = base64.b64decode(result["audio"]), result["rate"]
    played_s = sounding_s(decode(played, "mulaw", rate) if client.endswith("telephone") else played, rate)
    with server.client.synthesize(REPLY, word_timestamps=True) as speech:
        pcm = speech.read()
    # A word is heard once half of it has been played.
    middles = [2 * round(24_000 * (word.start_s + word.end_s) / 2) for word in speech.words]
    heard = [
        word.text for word, at in zip(speech.words, middles, strict=True) if sounding_s(pcm[:at]) < played_s
    ]
    interrupted, following = result["history"]
    print(f"{client} played {plain(' '.join(heard))[-3:]}, and kept {interrupted!r}")

    kept, heard = plain(interrupted), plain(" ".join(heard))
    assert "and" in heard and "week" not in heard, "the interruption comes after the link"
    assert kept == plain(REPLY)[: len(kept)]
    assert abs(len(kept) - len(heard)) <= 1
    assert following.strip() == "Yes, go on."


def plain(text):
    """Its words. LiveKit takes the markup out of a text, and may drop the space after a sentence."""
    return re.findall(r"\$[\d.]+|\w+", re.sub(r"\(http.*?\)", "", text))


# What a client's error may say: the status, or the server's words. Some plugins keep neither.
FAULTS = {
    "wrong key": ("server", {"key": "wrong"}, "401|API key"),
    "unknown voice": ("server", {"voice": "nobody"}, "404|nobody"),
    "overload": ("full", {"voice": "default"}, "429|its limit"),
    "stopping": ("stopping", {"voice": "default"}, "503|stopping"),
}
WITHOUT_A_REASON = {
    "python livekit_agent elevenlabs": "Could not synthesize",
    "python livekit_agent deepgram": "Deepgram TTS returned error",
    "node livekit_agent cartesia": "closed mid-generation",
    "node livekit_agent deepgram": "Deepgram TTS returned error",
    "node livekit_agent elevenlabs": "could not connect to ElevenLabs|Could not synthesize",
}


@pytest.mark.parametrize("client", CLIENTS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_ends_in_the_clients_own_error(drivers, request, client, fault):
    server, arguments, reason = FAULTS[fault]
    answer = drivers.call(
        client, "speak", request.getfixturevalue(server), **{"voice": None, "text": TEXT} | arguments
    )
    print(f"{client}, {fault}, after {answer['seconds']:.2f} s: {answer.get('error')}")
    assert re.search(f"{reason}|{WITHOUT_A_REASON.get(client, reason)}", answer.get("error", "no error"))


@pytest.mark.parametrize("vendor", ["cartesia", "elevenlabs"])
@pytest.mark.parametrize("runtime", ["python", "node"])
def test_an_sdk_adds_lists_and_deletes_a_voice(drivers, full, runtime, vendor):
    clip = base64.b64encode(voice_clip(1)).decode()
    assert drivers.result(f"{runtime} sdks", "manage_voices", full, vendor=vendor, clip=clip) == [
        "Ama",
        ["Ama"],
        [],
    ]


def test_cartesias_sdk_gets_a_status_where_a_browser_gets_the_playground(drivers, server):
    assert drivers.result("node sdks", "cartesia_status", server)["ok"] is True
