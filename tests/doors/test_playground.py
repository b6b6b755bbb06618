"""The playground in headless Chromium. PLAYGROUND_SCREENSHOT=docs/images/playground.png keeps a picture."""

import os
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.doors import PATIENCE_S, VOICES, await_no_streams
from tests.support.guarded_server import CLIP, KEY
from tests.support.programs import require
from tests.support.servers import wait_for

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
_NOTE_LOUDNESS = """
    const start = AudioBufferSourceNode.prototype.start;
    window.loudest = 0;
    AudioBufferSourceNode.prototype.start = function (...when) {
        for (const sample of this.buffer.getChannelData(0)) window.loudest = Math.max(window.loudest, sample);
        start.apply(this, when);
    };
"""

expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=require("chromium"), args=_QUIET)


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 800, "height": 590}, device_scale_factor=1.5) as page:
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

    speak(page, " ")
    expect(page.locator("#status")).to_contain_text("blank")


def test_stop_ends_the_speech(piper_server, page):
    page.goto(piper_server.http_url)
    speak(page, "This goes on for a good while. " * 1000)
    wait_for(lambda: piper_server.metrics()("legato_open_streams"), "the stream to open")
    page.click("#stop")
    expect(page.locator("#status")).to_have_text("Stopped")
    await_no_streams(piper_server)


def test_an_uploaded_voice_speaks_and_markup_in_its_name_is_text(guarded, guarded_http, page):
    name = "<img src=x onerror=alert(1)><b>Ama"
    page.goto(guarded.http_url)
    page.fill("#key", KEY)
    page.press("#key", "Enter")
    expect(page.locator("#status")).to_have_text("Ready")
    page.click("summary")
    for field, value in {"name": name, "ref_text": "A rising tone.", "consent": "form-12"}.items():
        page.fill(f"#upload [name={field}]", value)
    page.set_input_files("[name=audio_sample]", {"name": "a.wav", "mimeType": "audio/wav", "buffer": CLIP})
    page.click("#upload button")
    try:
        expect(page.locator("#status")).to_have_text(f"Added {name}")
        expect(page.locator("#voice option:checked")).to_have_text(name)
        assert page.locator("img, b").count() == 0
        speak(page, "Hello there.")
        expect(page.locator("#status")).to_have_text("Finished")
    finally:
        guarded_http.delete(f"{VOICES}/{name}")
