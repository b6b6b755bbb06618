"""Home Assistant's protocol, through the `wyoming` package's own client."""

import asyncio
import socket
from types import SimpleNamespace

import pytest
from wyoming.audio import AudioChunk
from wyoming.client import AsyncTcpClient
from wyoming.event import read_event
from wyoming.info import Describe, Info
from wyoming.ping import Ping, Pong
from wyoming.tts import Synthesize, SynthesizeChunk, SynthesizeStart, SynthesizeStop, SynthesizeVoice

from legato import Client
from legato.contract.capabilities import Capabilities
from legato.deploy import load_plan
from legato.text.sentence_end import ends_sentence
from legato_gateway.api.wyoming.info import describe_service
from legato_gateway.gateway import OfferedVoice
from tests.support.api import PATIENCE_S
from tests.support.deployments import voice_clip
from tests.support.listeners import over_http, wyoming_address
from tests.support.servers import start

TEXT = "The lights are on. Anything else?"


@pytest.fixture
async def client(fake_server):
    async with AsyncTcpClient(*wyoming_address(fake_server)) as client:
        yield client


async def send(client, *messages):
    for message in messages:
        await client.write_event(message.event())


async def until(client, kind):
    events = []
    while not events or events[-1].type != kind:
        events.append(await asyncio.wait_for(client.read_event(), PATIENCE_S))
    return events


def audio(events):
    chunks = [AudioChunk.from_event(event) for event in events if AudioChunk.is_type(event.type)]
    assert {(chunk.rate, chunk.width, chunk.channels) for chunk in chunks} == {(24_000, 2, 1)}
    return b"".join(chunk.audio for chunk in chunks)


def kinds(events):
    return [event.type for event in events if event.type != "audio-chunk"]


async def test_it_describes_its_voices(client):
    await send(client, Ping("there?"), Describe())
    assert Pong.from_event(await client.read_event()).text == "there?"
    (program,) = Info.from_event(await client.read_event()).tts
    assert program.installed and program.supports_synthesize_streaming and program.attribution.name
    assert [(voice.name, voice.installed, "en" in voice.languages) for voice in program.voices] == [
        ("plain", True, True)
    ]


@pytest.mark.torch
async def test_a_voice_is_offered_for_its_own_language_or_for_all_of_its_models():
    from legato.models.cosyvoice3.reading import READING as COSYVOICE3

    german = Capabilities(100, language="de")
    gateway = SimpleNamespace(
        plan=load_plan("cosyvoice3"),
        built_in_voices=lambda: [
            OfferedVoice("ama", "studio", COSYVOICE3),
            OfferedVoice("uwe", "quick", german),
        ],
        model_info=lambda: SimpleNamespace(capabilities=Capabilities(100, needs_reference=True)),
        cloning_model=lambda: None,
    )
    ama, uwe = (await describe_service(gateway)).tts[0].voices
    assert (sorted(ama.languages), uwe.languages) == (
        ["de", "en", "es", "fr", "it", "ja", "ko", "ru", "zh"],
        ["de"],
    )


async def test_whole_texts_are_spoken_in_turn(fake_server, client):
    await send(client, Synthesize(TEXT, SynthesizeVoice("plain")), Synthesize(" "), Synthesize("Bye."))
    first, blank, last = [await until(client, "audio-stop") for _ in range(3)]
    assert kinds(first) == kinds(last) == [event.type for event in blank] == ["audio-start", "audio-stop"]
    assert first[0].data["rate"] == 24_000
    assert [audio(first), audio(last)] == [b"".join(over_http(fake_server, text)) for text in (TEXT, "Bye.")]


async def test_a_finished_sentence_is_spoken_while_a_tool_runs(client):
    await send(client, SynthesizeStart(), *map(SynthesizeChunk, ["Checking the", " oven now", "."]))
    events = await until(client, "audio-chunk")
    await send(client, SynthesizeChunk(" It is hot."), SynthesizeStop())
    events += await until(client, "synthesize-stopped")
    assert kinds(events) == ["audio-start", "audio-stop", "synthesize-stopped"]


def test_only_the_end_of_a_sentence_is_taken_for_one():
    ends = [
        "Checking now.",
        "Is it on? ",
        "It is **off.**",
        'She said "no!"',
        "It costs $4.75.",
        "我来看看。",
    ]
    others = ["", "Checking now", "Ask Dr.", "First,", "It costs $", "Done. Next:", "Use a tool, e.g.", "**"]
    assert [text for text in ends + others if ends_sentence(text, "")] == ends


async def test_a_speaker_is_the_voice_of_that_name(fake_server, client):
    with Client(fake_server.grpc_address) as sdk:
        sdk.add_voice("p225", voice_clip(3))
        await send(client, Synthesize(TEXT, SynthesizeVoice("plain", speaker="p225")))
        heard = audio(await until(client, "audio-stop"))
        assert heard == sdk.synthesize(TEXT, voice="p225").read() != sdk.synthesize(TEXT).read()
        sdk.delete_voice("p225")


async def test_streamed_text_sounds_before_it_ends_and_is_not_spoken_twice(fake_server, client):
    await send(client, SynthesizeStart(), *map(SynthesizeChunk, TEXT[:24]))
    events = await until(client, "audio-chunk")
    await send(client, SynthesizeChunk(TEXT[24:]), Synthesize(TEXT), SynthesizeStop(), Describe())
    events += await until(client, "synthesize-stopped")
    assert [kind for kind in kinds(events) if kind != "info"] == [
        "audio-start",
        "audio-stop",
        "synthesize-stopped",
    ]
    assert audio(events) == b"".join(over_http(fake_server, TEXT))


@pytest.mark.parametrize(
    ("sent", "code"),
    [
        (b"POST / HTTP/1.1\r\n", 400),
        (b"[]\n", 400),
        (b'{"data": {}}\n', 400),
        (b'{"type": "synthesize", "data": 5}\n', 400),
        (b'{"type": "synthesize", "data_length": "5"}\n', 400),
        (b'{"type": "synthesize"}\n', 400),
        (b'{"type": "synthesize", "data": {"text": "Hi.", "voice": "plain"}}\n', 400),
        (b'{"type": "synthesize-chunk", "data": {"text": "Hi."}}\n', 400),
        (b'{"type": "synthesize", "data_length": 9999999999}\n', 413),
        (b'{"type": "audio-chunk", "payload_length": 9999999999}\n', 413),
    ],
)
def test_a_fault_is_named_and_closes_the_connection(fake_server, sent, code):
    with (
        socket.create_connection(wyoming_address(fake_server), PATIENCE_S) as link,
        link.makefile("rb") as file,
    ):
        link.sendall(sent)
        error = read_event(file)
        assert (error.type, error.data["code"], file.read()) == ("error", str(code), b"")


def test_it_warns_when_others_can_reach_it(fake_server, tmp_path):
    assert "Wyoming has no keys" not in fake_server.log
    stages = ("--talker", f"unix:{tmp_path}/talker", "--code2wav", f"unix:{tmp_path}/code2wav")
    ports = ("--grpc-port", 0, "--http-port", 0, "--wyoming-port", 0)
    with start("gateway", "--host", "0.0.0.0", "--api-key", "a-key", *stages, *ports) as gateway:
        gateway.await_log("WARNING Wyoming has no keys")
