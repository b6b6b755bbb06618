"""The playground in headless Chromium. PLAYGROUND_SCREENSHOT=docs/images/playground.png keeps a picture."""

import contextlib
import os
import re
import wave

import httpx
import psutil
import pytest
from playwright.sync_api import expect, sync_playwright

from legato import Client
from legato_gateway.voices.store import VoiceStore
from tests.support.doors import PATIENCE_S, VOICES, await_no_streams
from tests.support.guarded_server import CLIP, KEY
from tests.support.programs import require
from tests.support.servers import free_port, start, wait_for

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_NOTE_LOUDNESS = """
    const start = AudioBufferSourceNode.prototype.start;
    window.loudest = 0;
    AudioBufferSourceNode.prototype.start = function (...when) {
        for (const sample of this.buffer.getChannelData(0)) window.loudest = Math.max(window.loudest, sample);
        start.apply(this, when);
    };
"""
_NOTE_LIT_WORDS = """() => {
    window.lit = [];
    new MutationObserver(() => {
        const word = document.querySelector("mark")?.textContent;
        if (word && word !== window.lit.at(-1)) window.lit.push(word);
    }).observe(document.getElementById("words"), { childList: true });
}"""

expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"), args=_QUIET)


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 800, "height": 680}, device_scale_factor=1.5) as page:
        faults = []
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: faults.append(error))
        page.add_init_script(_NOTE_LOUDNESS)
        yield page
        assert faults == []


def speak(page, text):
    page.fill("#text", text)
    page.click("#speak")


def test_it_plays_a_sentence(piper_server, page):
    page.goto(piper_server.http_url)
    expect(page.locator("#model")).to_have_text("en_US-ljspeech-medium")
    speak(page, "Hello from the playground.")
    expect(page.locator("#status")).to_have_text("Finished")
    assert re.fullmatch(r"\d+ ms", page.inner_text("#first-audio"))
    assert 1 < float(page.inner_text("#played").removesuffix(" s")) < 3
    assert page.evaluate("window.loudest") > 0.1
    if screenshot := os.environ.get("PLAYGROUND_SCREENSHOT"):
        speak(page, page.text_content("#text"))
        expect(page.locator("#played")).to_have_text(re.compile(r"^[4-9]\."))
        page.screenshot(path=screenshot)


def test_stop_ends_the_speech(piper_server, page):
    page.goto(piper_server.http_url)
    speak(page, "This goes on for a good while. " * 1000)
    wait_for(lambda: piper_server.metrics()("legato_open_streams"), "the stream to open")
    page.click("#stop")
    expect(page.locator("#status")).to_have_text("Stopped")
    await_no_streams(piper_server)


def unlock(page, server):
    page.goto(server.http_url)
    page.fill("#key", KEY)
    page.press("#key", "Enter")
    expect(page.locator("#status")).to_have_text("Ready")
    page.eval_on_selector_all("details", "all => all.forEach((details) => (details.open = true))")


def upload(page, name, consent):
    for field, value in {"name": name, "ref_text": "A rising tone.", "consent": consent}.items():
        page.fill(f"#upload [name={field}]", value)
    page.set_input_files("[name=audio_sample]", {"name": "a.wav", "mimeType": "audio/wav", "buffer": CLIP})
    page.click("#upload button")


def test_a_voice_is_uploaded_and_is_replaced_or_deleted_only_after_asking(guarded, guarded_http, page):
    def consents():
        stored = guarded_http.get(VOICES).json()["uploaded_voices"]
        return [voice["consent"] for voice in stored if voice["name"].lower() == name.lower()]

    name = "<img src=x onerror=alert(1)><b>Ama?"
    unlock(page, guarded)
    upload(page, name, "first")
    expect(page.locator("#status")).to_have_text(f"Added {name}")
    expect(page.locator("#voice option:checked")).to_have_text(name)
    assert page.locator("img, b").count() == 0
    speak(page, "Hello there.")
    expect(page.locator("#replay")).to_be_enabled()
    expect(page.locator("#stop")).to_be_disabled()

    upload(page, name.upper(), "second")  # the dialog is dismissed
    expect(page.locator("#status")).to_contain_text("Kept")
    assert consents() == ["first"]
    page.on("dialog", lambda dialog: dialog.accept())
    upload(page, name, "third")
    expect(page.locator("#status")).to_have_text(f"Added {name}")
    assert consents() == ["third"]
    page.click("#delete")
    expect(page.locator("#status")).to_have_text(f"Deleted {name}")
    assert consents() == []


def test_it_can_be_played_again_and_saved(piper_server, page):
    page.goto(piper_server.http_url)
    expect(page.locator("#replay")).to_be_disabled()
    speak(page, "Once more.")
    expect(page.locator("#status")).to_have_text("Finished")
    page.route("**/v1/**", lambda route: route.abort())
    page.evaluate("window.loudest = 0")
    page.click("#replay")
    page.wait_for_function("() => window.loudest > 0.1")
    with page.expect_download() as download:
        page.click("#download")
    with wave.open(str(download.value.path())) as clip:
        assert len(clip.readframes(clip.getnframes())) == 2 * clip.getnframes()
        seconds = clip.getnframes() / clip.getframerate()
    expect(page.locator("#played")).to_have_text(f"{seconds:.1f} s")


def test_words_light_up_as_they_are_spoken(piper_server, page):
    page.goto(piper_server.http_url)
    page.evaluate(_NOTE_LIT_WORDS)
    speak(page, "🙂 Pay $4.75 tomorrow.")
    expect(page.locator("#status")).to_have_text("Finished")
    lit = page.evaluate("window.lit")
    assert "$4.75" in lit
    assert lit == [word for word in ("Pay", "$4.75", "tomorrow.") if word in lit]


def test_piper_is_offered_only_what_works(piper_server, page):
    store = VoiceStore(psutil.Process(piper_server.process.pid).environ()["LEGATO_VOICES_DIR"], 10)
    store.add("from a cloning model", audio=CLIP)
    try:
        page.goto(piper_server.http_url)
        expect(page.locator("#status")).to_have_text("Ready")
    finally:
        store.delete("from a cloning model")
    page.click("#options summary")
    assert "cloning" not in page.inner_text("#voice")
    assert not any(page.is_visible(part) for part in ("#cloning", "#delete", "#instructions"))


def test_an_error_clears_the_last_runs_meters(piper_server, page):
    page.goto(piper_server.http_url)
    speak(page, "Hello.")
    expect(page.locator("#status")).to_have_text("Finished")
    speak(page, " ")
    expect(page.locator("#status")).to_have_text("The text is blank.")
    assert page.locator("dd").all_inner_texts() == ["–"] * 4
    assert page.inner_text("#words") == ""


def test_it_fits_a_phone(guarded, page):
    page.set_viewport_size({"width": 340, "height": 700})
    unlock(page, guarded)
    boxes = [
        part.bounding_box() for part in page.locator(":is(input, select, textarea, button, dd):visible").all()
    ]
    assert len(boxes) > 15
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert all(box["width"] >= 90 and box["x"] + box["width"] <= 340 for box in boxes)


def test_a_key_typed_before_speak_fills_the_voices_and_a_cap_is_told(guarded, guarded_http, page):
    form = {"data": {"name": "Kofi", "consent": "form-1"}, "files": {"audio_sample": CLIP}}
    guarded_http.post(VOICES, **form).raise_for_status()
    try:
        page.goto(guarded.http_url)
        expect(page.locator("#status")).to_have_text("This server needs an API key.")
        page.fill("#key", KEY)
        speak(page, "Hello there.")
        expect(page.locator("#voice")).to_contain_text("Kofi")
        page.select_option("#voice", "Kofi")
        page.click("#options summary")
        page.fill("#instructions", "Speak slowly.")
        with page.expect_request("**/audio/speech") as request:
            speak(page, "This is far longer than the twelve frames that the server allows.")
        assert request.value.post_data_json["instructions"] == "Speak slowly."
        expect(page.locator("#status")).to_contain_text("Cut short")
    finally:
        guarded_http.delete(f"{VOICES}/Kofi")


@pytest.mark.slow
def test_it_follows_a_server_that_starts_is_full_and_stops(page, tmp_path):
    (tmp_path / "one.yaml").write_text("base_config: piper\nlimits: {max_open_streams: 1}")
    url = f"http://127.0.0.1:{(port := free_port())}"
    with start("serve", tmp_path / "one.yaml", "--grpc-port", 0, "--http-port", port) as server:
        server.await_log(f"listening on .*{url}")
        stages = [*server.children("talker"), *server.children("code2wav")]
        with contextlib.ExitStack() as frozen:
            for stage in stages:
                stage.suspend()
                frozen.callback(stage.resume)
            wait_for(lambda: httpx.get(f"{url}/health").status_code == 503, "the server to be unready")
            page.goto(url)
            expect(page.locator("#status")).to_contain_text("starting")
        expect(page.locator("#status")).to_have_text("Ready")

        with Client(server.await_ready().grpc_address) as client, client.live():
            wait_for(lambda: server.metrics()("legato_open_streams"), "the stream to open")
            speak(page, "Hello.")
            expect(page.locator("#status")).to_have_text(re.compile(r"too busy .* Try again in \d+ s\.$"))
    speak(page, "Hello.")
    expect(page.locator("#status")).to_contain_text("The server cannot be reached")
