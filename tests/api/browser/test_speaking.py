"""Speak, Stop, Replay and Download. PLAYGROUND_SCREENSHOT=docs/images/playground.png keeps a picture."""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.support.api import (
    PATIENCE_S,
    SPEECH,
    await_no_streams,
    body,
    http_client,
    read_wav,
)
from tests.support.browser import Network
from tests.support.gateways import ACME
from tests.support.guarded_server import KEY
from tests.support.playground import delete, focused, listed, note, speak, store, unlock, upload
from tests.support.servers import wait_for

SENTENCE = "This is one of several. "
BYTES_A_SECOND = 128_000  # 48 kHz PCM in base64
FIRST_BYTES = 1.5 * BYTES_A_SECOND  # an event holds up to a second
_NOTE_LIT_WORDS = """() => {
    window.lit = [];
    new MutationObserver(() => {
        const word = document.querySelector("mark")?.textContent;
        if (word && word !== window.lit.at(-1)) window.lit.push(word);
    }).observe(document.getElementById("words"), { childList: true });
}"""


@pytest.fixture
def network(server):
    with Network(server) as network:
        yield network


def download(page):
    """The file's name and its samples."""
    with page.expect_download() as saved:
        page.click("#download")
    return saved.value.suggested_filename, read_wav(saved.value.path().read_bytes())[0]


def seconds(page, meter):
    return float(page.inner_text(meter).removesuffix(" s").replace("–", "0"))


def await_played(page, played_s):
    wait_for(lambda: seconds(page, "#played") >= played_s, f"{played_s} s to be played")


def test_it_plays_a_sentence_and_lights_its_words(piper_server, page):
    page.goto(piper_server.http_url)
    expect(page.locator("#model")).to_have_text("en_US-ljspeech-medium")
    page.evaluate(_NOTE_LIT_WORDS)
    speak(page, "🙂 Pay $4.75 tomorrow.")
    expect(page.locator("#status")).to_have_text("Finished")
    assert re.fullmatch(r"\d+ ms", page.inner_text("#first-audio"))
    assert 1 < seconds(page, "#played") < 5
    assert page.evaluate("window.loudest") > 0.1
    lit = page.evaluate("window.lit")
    assert "$4.75" in lit
    assert lit == [word for word in ("Pay", "$4.75", "tomorrow.") if word in lit]
    if screenshot := os.environ.get("PLAYGROUND_SCREENSHOT"):
        speak(page, page.text_content("#text"))
        await_played(page, 4)
        page.screenshot(path=screenshot)


def test_replay_and_download_wait_for_the_whole_take(server, network, page):
    unlock(page, network)
    network.hold_after(FIRST_BYTES)
    speak(page, SENTENCE * 4)
    expect(page.locator("#status")).to_have_text("Playing")
    assert page.is_disabled("#replay") and page.is_disabled("#download")
    network.release()
    with http_client(server, ACME) as http:
        fields = {"input": SENTENCE * 4, "response_format": "pcm", "sample_rate": 48_000}
        whole = body(http.post(SPEECH, json=fields))
    assert download(page) == ("speech.wav", whole)
    page.click("#replay")
    meters_s = [float(text.removesuffix(" s")) for text in page.locator("#buffer, #played").all_inner_texts()]
    assert sum(meters_s) == pytest.approx(len(whole) / 96_000, abs=0.2)


def test_stop_by_keyboard_clears_the_meters_and_keeps_the_focus(server, network, page):
    unlock(page, network)
    network.hold_after(FIRST_BYTES)
    speak(page, SENTENCE * 1000)
    expect(page.locator("mark")).not_to_be_empty()
    page.press("#stop", "Enter")
    expect(page.locator("#status")).to_have_text("Stopped")
    assert page.locator("dd").all_inner_texts() == ["–"] * 4
    assert page.locator("mark").count() == 0
    assert focused(page) == "speak"
    network.release()
    await_no_streams(server)

    assert download(page)[0] == "speech-incomplete.wav"
    page.click("#replay")
    expect(page.locator("#status")).to_contain_text("Cut short")


def test_when_the_connection_drops_the_error_stays_and_the_buffer_plays_out(network, page):
    unlock(page, network)
    network.hold_after(FIRST_BYTES)
    speak(page, SENTENCE * 4)
    await_played(page, 0.3)
    network.cut()
    note(page, "connection to the server broke")
    received_s = len(download(page)[1]) / 96_000
    expect(page.locator("#stop")).to_be_disabled()
    assert seconds(page, "#played") == pytest.approx(received_s, abs=0.06)
    note(page, re.compile("connection to the server broke.* ready now"))


def test_a_speech_that_the_model_cut_is_shown_and_saved_as_cut(guarded, page):
    unlock(page, guarded, KEY)
    assert not page.is_visible("#shared"), "with no named key, every voice is shared already"
    upload(page, "Kofi")
    note(page, "Added Kofi")
    try:
        page.fill("#instructions", "Speak slowly.")
        with page.expect_request(f"**{SPEECH}") as request:
            speak(page, "This is far longer than the twelve frames that the server allows.")
        assert request.value.post_data_json["instructions"] == "Speak slowly."
        expect(page.locator("#status")).to_contain_text("Cut short")
        assert download(page)[0] == "speech-incomplete.wav"
    finally:
        delete(guarded, "Kofi", KEY)


def test_speak_uses_a_key_that_has_only_been_typed(server, page):
    store(server, "Ama")
    page.goto(server.http_url)
    expect(page.locator("#status")).to_have_text("This server needs an API key.")
    page.fill("#key", ACME)
    speak(page, "frames_3")
    expect(page.locator("#status")).to_have_text("Finished")
    assert "Ama" in listed(page)
    assert not page.is_visible("#key")


def test_a_speech_that_fails_keeps_the_last_take(server, page):
    unlock(page, server)
    speak(page, "frames_5")
    expect(page.locator("#status")).to_have_text("Finished")
    take = download(page)
    for text, error in [(" ", "The text is blank."), ("nope", "said nope"), ("Hi.", "cannot be reached")]:
        if text == "Hi.":
            page.route(f"{server.http_url}/**", lambda route: route.abort())
        speak(page, text)
        expect(page.locator("#status")).to_contain_text(error)
        assert page.locator("dd").all_inner_texts() == ["–"] * 4
        assert page.is_enabled("#download") and download(page) == take
    page.evaluate("window.loudest = 0")
    page.click("#replay")
    expect(page.locator("#status")).to_have_text("Finished")
    assert page.evaluate("window.loudest") > 0.1


def test_a_long_text_is_read_only_so_far_ahead(server, network, page):
    with http_client(server) as http:
        script = http.get("/playground/take.js").text
    assert "MOST_KEPT_S = 600;" in script
    script = script.replace("MOST_KEPT_S = 600;", "MOST_KEPT_S = 20;")
    page.route("**/take.js", lambda route: route.fulfill(body=script, content_type="text/javascript"))
    unlock(page, network)
    speak(page, SENTENCE * 1000)  # half an hour of speech
    wait_for(lambda: seconds(page, "#buffer") > 19, "the buffer to fill", PATIENCE_S)
    await_played(page, seconds(page, "#played") + 2)
    assert seconds(page, "#buffer") < 25
    in_sockets_s = 400  # Linux may grow the two buffers to 36 MiB, and the browser has its own
    assert network.delivered / BYTES_A_SECOND < seconds(page, "#played") + 20 + in_sockets_s
    expect(page.locator("#status")).to_contain_text("not kept for Replay or Download")
    page.click("#stop")
    assert page.is_disabled("#download")


def test_options_are_read_as_they_are_meant(server, page):
    unlock(page, server)
    page.fill("#language", "en ")
    page.fill("#speed", "1.33")
    for typed, meant in [(".5", 0.5), (" [.5, 1] ", [0.5, 1])]:
        page.fill("[name=timed]", typed)
        with page.expect_request(f"**{SPEECH}") as request:
            speak(page, "frames_3")
        sent = request.value.post_data_json
        assert (sent["language"], sent["speed"], sent["extra_params"]) == ("en", 1.33, {"timed": meant})
        expect(page.locator("#status")).to_have_text("Finished")
