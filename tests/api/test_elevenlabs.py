"""ElevenLabs' protocol on the wire. Its stock clients run in test_stock_clients.py."""

import base64
import json
from typing import get_args

import pytest
from websockets.exceptions import InvalidStatus

from legato_gateway.api.elevenlabs.fields import FormatName
from tests.support.api import Socket, await_no_streams, body, read_wav
from tests.support.deployments import voice_clip
from tests.support.sound import decode

PATH = "/v1/text-to-speech/default"
PCM = {"output_format": "pcm_24000"}
TEXT = "It costs **$5** today. Bye 🎉"
LONG = "This goes on for a good while. " * 1000


class Contexts(Socket):
    def __init__(self, server, query="", route="multi-stream-input"):
        super().__init__(server, path=f"{PATH}/{route}?output_format=pcm_24000&{query}")

    def tell(self, context_id=None, **fields):
        self.raw.send(json.dumps({"context_id": context_id, **fields}))

    def until_final(self):
        frames = [self.receive()]
        while not frames[-1]["isFinal"]:
            frames.append(self.receive())
        return frames


def audio(frames, context_id=None):
    ours = [frame for frame in frames if context_id in (None, frame.get("contextId"))]
    return b"".join(base64.b64decode(frame["audio"] or "") for frame in ours)


@pytest.mark.parametrize("name", get_args(FormatName))
def test_every_output_format_has_its_rate_and_bit_rate(client, name):
    codec, rate, *kilobits = name.replace("ulaw", "mulaw").split("_")
    response = client.post(PATH, params={"output_format": name}, json={"text": "frames_25"})
    assert response.headers["content-type"].startswith("audio/")
    seconds = len(decode(body(response), codec, int(rate))) / 2 / int(rate)
    assert response.headers["x-legato-sample-rate"] == rate
    assert seconds == pytest.approx(
        len(body(client.post(PATH, params=PCM, json={"text": "frames_25"}))) / 48_000, abs=0.11
    )
    if codec == "mp3":
        assert len(response.content) / 125 / seconds == pytest.approx(int((kilobits or [128])[0]), rel=0.05)
    if codec == "wav":
        assert read_wav(response.content)[1] == int(rate)


def test_settings_are_honoured_or_have_no_effect(client, speak):
    fields = {"model_id": "eleven_flash_v2_5", "seed": 7, "apply_text_normalization": "off"}
    fields |= {
        "voice_settings": {"speed": 1.2, "stability": 0.1},
        "previous_text": "Hi",
        "language_code": "de",
    }
    heard = body(client.post(f"{PATH}/stream", params=PCM, json={"text": TEXT, **fields}))
    assert heard == speak(TEXT, seed=7, verbatim=True, speed=1.2, language="de") != speak(TEXT)


@pytest.mark.parametrize("route", ["with-timestamps", "stream/with-timestamps"])
def test_each_character_of_the_text_is_timed_from_the_start(client, speak, route):
    response = client.post(f"{PATH}/{route}", params=PCM, json={"text": TEXT})
    assert response.headers["x-legato-model"] == "fake"
    lines = [json.loads(line) for line in body(response).splitlines()]
    heard = b"".join(base64.b64decode(line["audio_base64"]) for line in lines)
    characters, starts, ends = (
        [value for line in lines if line["alignment"] for value in line["alignment"][key]]
        for key in ("characters", "character_start_times_seconds", "character_end_times_seconds")
    )
    assert (heard, "".join(characters)) == (speak(TEXT), TEXT)
    assert starts[1:] == ends[:-1] == sorted(ends[:-1])
    assert ends[-1] == pytest.approx(len(heard) / 48_000, abs=0.01)
    assert all(line["alignment"] == line["normalized_alignment"] for line in lines)


@pytest.mark.parametrize("absolute", [True, False])
def test_either_way_of_counting_reaches_the_end_of_the_audio(fake_server, absolute):
    with Contexts(fake_server, f"sync_alignment={absolute}") as socket:
        socket.tell("a", text=TEXT, close_context=True)
        frames = socket.until_final()
    alignments = [frame["alignment"] for frame in frames if frame.get("alignment")]
    ends_ms = [times["charStartTimesMs"][-1] + times["charDurationsMs"][-1] for times in alignments]
    assert len(alignments) > 1
    assert (ends_ms[-1] if absolute else sum(ends_ms)) == pytest.approx(len(audio(frames)) / 48, abs=10)
    assert "".join("".join(times["chars"]) for times in alignments) == (TEXT if absolute else f"{TEXT} ")


def test_empty_text_ends_a_single_stream_unless_it_flushes(fake_server, speak):
    with Contexts(fake_server, route="stream-input") as socket:
        socket.tell(text=" ", voice_settings={"speed": 2})
        socket.tell(text="No end to this")
        socket.tell(text="", flush=True)
        first = socket.receive()
        socket.tell(text="")
        frames = [first, *socket.until_final()]
        assert socket.close_code() == 1000
    assert frames[-1] == {"audio": None, "isFinal": True}
    assert audio(frames).startswith(speak("No end to this", speed=2))


def test_contexts_overlap_and_an_id_may_be_used_again(fake_server, speak):
    with Contexts(fake_server) as socket:
        socket.tell(text="")
        socket.tell("a", text="The first")
        socket.tell("a", text="")
        socket.tell("b", text="The second.", voice_settings={"speed": 2}, close_context=True)
        frames = socket.until_final()
        socket.tell("b", text="Again.")
        socket.tell("a", text=" one.")
        socket.tell(close_socket=True)
        frames += socket.until_final() + socket.until_final()
        assert socket.close_code() == 1000
    assert audio(frames, "a") == speak("The first one.")
    assert audio(frames, "b") == speak("The second.", speed=2) + speak("Again.")


@pytest.mark.parametrize("query", ["", "auto_mode=true"])
def test_a_finished_sentence_is_spoken_without_a_flush(fake_server, query):
    with Contexts(fake_server, query) as socket:
        socket.tell("a", text="One moment.")
        assert socket.receive()["audio"]


def test_auto_mode_keeps_pieces_apart(fake_server):
    with Contexts(fake_server, "auto_mode=true") as socket:
        socket.tell("a", text="Two")
        socket.tell("a", text="words", close_context=True)
        alignments = [frame["alignment"] for frame in socket.until_final() if frame.get("alignment")]
    assert "".join("".join(times["chars"]) for times in alignments) == "Two words "


@pytest.mark.parametrize(
    ("flush", "closes", "whole"), [(True, 1, True), (False, 1, False), (True, 2, False)], ids=str
)
def test_closing_a_context_finishes_it_only_after_a_flush(fake_server, flush, closes, whole):
    text = LONG[:310]
    with Contexts(fake_server) as socket:
        socket.tell("a", text=text, flush=flush)
        for _ in range(closes):
            socket.tell("a", close_context=True)
        assert (len(audio(socket.until_final())) / 48_000 > 20) == whole
    await_no_streams(fake_server)


@pytest.mark.parametrize(
    ("fields", "status", "code"),
    [({"text": "It said nope.", "flush": True}, 500, 1011), ({"text": 5}, 400, 1008)],
)
def test_an_error_is_named_and_closes_the_socket(fake_server, fields, status, code):
    with Contexts(fake_server) as socket:
        socket.tell("a", **fields)
        error = socket.receive()
        assert (error["code"], socket.close_code()) == (status, code)
    assert error["error"] and error["message"] and (status == 400 or error["contextId"] == "a")


@pytest.mark.parametrize(
    ("query", "status"),
    [("output_format=wav_8000", 422), ("model_id=whisper", 404), ("language_code=?", 422)],
)
def test_a_bad_query_is_refused_at_the_handshake(fake_server, query, status):
    with pytest.raises(InvalidStatus) as refused, Contexts(fake_server, query):
        pass
    assert refused.value.response.status_code == status


def test_errors_have_elevenlabs_shape(client):
    (fault,) = (blank := client.post(PATH, json={"text": " "})).json()["detail"]
    assert (blank.status_code, fault["loc"]) == (422, ["text"])
    hosted = client.post("/v1/text-to-speech/hpp4J3VqNfWAUOO0d1Us", json={"text": "Hi."})
    assert (hosted.status_code, hosted.json()["detail"]["status"]) == (404, "voice_not_found")
    assert "voice_aliases: {hpp4J3VqNfWAUOO0d1Us: default}" in hosted.json()["detail"]["message"]


def test_the_header_chooses_the_shape_of_the_models(client):
    names = [model["id"] for model in client.get("/v1/models").json()["data"]]
    assert [
        model["model_id"] for model in client.get("/v1/models", headers={"xi-api-key": "-"}).json()
    ] == names


def test_a_voice_is_added_listed_spoken_and_deleted(client, speak):
    def add(*clips):
        return client.post("/v1/voices/add", data={"name": "Efua"}, files=[("files", clip) for clip in clips])

    assert add(voice_clip(1), voice_clip(2)).status_code == 422
    assert add(voice_clip(2)).json() == {"voice_id": "Efua", "requires_verification": False}
    try:
        assert add(voice_clip(1)).status_code == 409
        listed = client.get("/v1/voices").json()["voices"]
        assert [(one["voice_id"], one["category"]) for one in listed] == [
            ("plain", "premade"),
            ("Efua", "cloned"),
        ]
        assert client.get("/v2/voices?search=efu").json()["voices"] == [client.get("/v1/voices/Efua").json()]
        heard = body(client.post("/v1/text-to-speech/Efua", params=PCM, json={"text": "Hi."}))
        assert heard == speak("Hi.", voice="Efua") != speak("Hi.")
    finally:
        assert client.delete("/v1/voices/Efua").json() == {"status": "ok"}
    assert client.get("/v1/voices/Efua").status_code == 404
