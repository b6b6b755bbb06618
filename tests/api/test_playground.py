"""The playground in headless Chromium. PLAYGROUND_SCREENSHOT=docs/images/playground.png keeps a picture."""

import contextlib
import os
import re

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from legato import Client
from legato_gateway.voices.store import VoiceStore
from tests.support.api import PATIENCE_S, SPEECH, VOICES, await_no_streams, body, http_client, read_wav
from tests.support.browser import Network, chromium
from tests.support.deployments import serve_pipeline
from tests.support.guarded_server import CLIP, KEY
from tests.support.listeners import SEEDED
from tests.support.servers import free_port, start, wait_for

ACME, RIVAL, ADMIN = "acmes-secret", "rivals-secret", "admins-secret"
FORTY_SENTENCES = "This is one of forty. " * 40
BYTES_A_SECOND = 128_000  # 48 kHz PCM in base64
_NOTE_AUDIO = """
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
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    with browser.new_page(viewport={"width": 800, "height": 680}, device_scale_factor=1.5) as page:
        faults = []
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: faults.append(error))
        page.add_init_script(_NOTE_AUDIO)
        yield page
        assert faults == []


@pytest.fixture(scope="module")
def _server():
    keys = {"acme": ACME, "rival": RIVAL, "boss": {"key": ADMIN, "admin": True}}
    with serve_pipeline("fake", api_keys=keys, **SEEDED) as server:
        yield server


@pytest.fixture
def server(_server):
    """A model that clones and costs nothing, with named keys. Each test finds it with no stored voices."""
    yield _server
    for key in (ADMIN, ACME, RIVAL):
        for name in consents(_server, key):
            delete(_server, name, key)
    assert "Traceback" not in _server.log


@pytest.fixture
def network(server):
    with Network(server) as network:
        yield network


def store(server, name, key=ACME, **fields):
    with http_client(server, key) as http:
        form = {"name": name, "consent": "stored", **fields}
        body(http.post(VOICES, data=form, files={"audio_sample": CLIP}))


def delete(server, name, key=ACME):
    with http_client(server, key) as http:
        body(http.delete(f"{VOICES}/{name.replace('?', '%3F')}"))


def consents(server, key=ACME):
    with http_client(server, key) as http:
        return {voice["name"]: voice.get("consent") for voice in http.get(VOICES).json()["uploaded_voices"]}


def unlock(page, server, key=ACME):
    page.goto(server.http_url)
    page.fill("#key", key)
    page.press("#key", "Enter")
    expect(page.locator("#status")).to_have_text("Ready")
    page.eval_on_selector_all("details", "all => all.forEach((details) => (details.open = true))")


def speak(page, text):
    page.fill("#text", text)
    page.click("#speak")


def upload(page, name, consent="uploaded", audio=CLIP):
    for field, value in {"name": name, "ref_text": "A rising tone.", "consent": consent}.items():
        page.fill(f"#upload [name={field}]", value)
    page.set_input_files("[name=audio_sample]", {"name": "a.wav", "mimeType": "audio/wav", "buffer": audio})
    page.click("#upload button")


def download(page):
    """The file's name and its samples."""
    with page.expect_download() as saved:
        page.click("#download")
    return saved.value.suggested_filename, read_wav(saved.value.path().read_bytes())[0]


def note(page, text):
    """Wait until the page says this, wherever it does."""
    found = page.get_by_role("status").filter(has_text=text).last
    expect(found).to_be_visible()
    return found


def answer(page, *, yes):
    """Answer the page's next question. The list that this returns then holds it."""
    questions = []

    def reply(dialog):
        questions.append(dialog.message)
        dialog.accept() if yes else dialog.dismiss()

    page.once("dialog", reply)
    return questions


def hold_next_upload(page):
    """Returns a function that waits for the upload, and gives its route to be continued or aborted."""
    held = []
    page.route(
        f"**{VOICES}",
        lambda route: held.append(route) if route.request.method == "POST" and not held else route.fallback(),
    )
    return lambda: wait_for(lambda: page.evaluate("1") and held, "the upload")[0]


def seconds(page, meter):
    return float(page.inner_text(meter).removesuffix(" s").replace("–", "0"))


def await_played(page, played_s):
    wait_for(lambda: seconds(page, "#played") >= played_s, f"{played_s} s to be played")


def listed(page):
    return page.locator("#voice option").all_inner_texts()


def focused(page):
    return page.evaluate("document.activeElement.id")


# Speaking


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
    network.hold_after(3 * BYTES_A_SECOND)
    speak(page, FORTY_SENTENCES)
    expect(page.locator("#status")).to_have_text("Playing")
    assert page.is_disabled("#replay") and page.is_disabled("#download")
    network.release()
    with http_client(server, ACME) as http:
        fields = {"input": FORTY_SENTENCES, "response_format": "pcm", "sample_rate": 48_000}
        whole = body(http.post(SPEECH, json=fields))
    assert download(page) == ("speech.wav", whole)
    page.click("#replay")
    meters_s = [float(text.removesuffix(" s")) for text in page.locator("#buffer, #played").all_inner_texts()]
    assert sum(meters_s) == pytest.approx(len(whole) / 96_000, abs=0.2)


def test_stop_by_keyboard_clears_the_meters_and_keeps_the_focus(server, network, page):
    unlock(page, network)
    network.hold_after(3 * BYTES_A_SECOND)
    speak(page, FORTY_SENTENCES * 100)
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
    network.hold_after(3 * BYTES_A_SECOND)
    speak(page, FORTY_SENTENCES)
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


@pytest.mark.parametrize(
    ("text", "is_down", "error"),
    [(" ", False, "The text is blank."), ("Hi.", True, "cannot be reached"), ("nope", False, "said nope")],
)
def test_a_speech_that_fails_keeps_the_last_take(server, page, text, is_down, error):
    unlock(page, server)
    speak(page, "frames_5")
    expect(page.locator("#status")).to_have_text("Finished")
    take = download(page)
    if is_down:
        page.route("**/*", lambda route: route.abort())
    speak(page, text)
    expect(page.locator("#status")).to_contain_text(error)
    assert page.locator("dd").all_inner_texts() == ["–"] * 4
    assert page.is_enabled("#download") and download(page) == take
    page.evaluate("window.loudest = 0")
    page.click("#replay")
    expect(page.locator("#status")).to_have_text("Finished")
    assert page.evaluate("window.loudest") > 0.1


def test_a_long_text_is_read_only_ten_minutes_ahead(network, page):
    unlock(page, network)
    speak(page, "This sentence has 32 characters " * 3000)  # nearly two hours of speech
    wait_for(lambda: seconds(page, "#buffer") > 599, "the buffer to fill", PATIENCE_S)
    await_played(page, seconds(page, "#played") + 3)
    assert seconds(page, "#buffer") < 605
    in_sockets_s = 400  # Linux may grow the two buffers to 36 MiB, and the browser has its own
    assert network.delivered / BYTES_A_SECOND < seconds(page, "#played") + 600 + in_sockets_s
    expect(page.locator("#status")).to_contain_text("not kept for Replay or Download")
    page.click("#stop")
    assert page.is_disabled("#download")


@pytest.mark.parametrize(
    ("field", "typed", "sent"),
    [
        ("[name=timed]", ".5", {"extra_params": {"timed": 0.5}}),
        ("[name=timed]", " [.5, 1] ", {"extra_params": {"timed": [0.5, 1]}}),
        ("#language", "en ", {"language": "en"}),
        ("#speed", "1.33", {"speed": 1.33}),
    ],
)
def test_options_are_read_as_they_are_meant(server, page, field, typed, sent):
    unlock(page, server)
    page.fill(field, typed)
    with page.expect_request(f"**{SPEECH}") as request:
        speak(page, "frames_3")
    assert {name: request.value.post_data_json[name] for name in sent} == sent
    expect(page.locator("#status")).to_have_text("Finished")


# Voices


def test_names_stay_text_and_a_voice_is_deleted_only_after_asking(server, page):
    name = "<img src=x onerror=alert(1)><b>Ama?"
    store(server, "constructor")
    unlock(page, server)
    upload(page, name)
    note(page, f"Added {name}")
    assert listed(page) == ["Default", name, "constructor", "plain"]
    assert page.input_value("#voice") == name
    assert page.locator("img, b").count() == 0

    page.click("#delete")  # the question is dismissed
    assert name in consents(server)
    answer(page, yes=True)
    page.press("#delete", "Enter")
    note(page, f"Deleted {name}")
    assert list(consents(server)) == ["constructor"]
    assert focused(page) == "voice"


def test_a_name_that_the_server_counts_as_taken_is_replaced_only_after_asking(server, page):
    store(server, "Weiß")
    unlock(page, server)
    questions = answer(page, yes=False)
    upload(page, "WEISS")
    note(page, "Kept")
    assert "Replace" in questions[0]
    assert consents(server) == {"Weiß": "stored"}
    answer(page, yes=True)
    page.click("#upload button")
    note(page, "Added WEISS")
    assert consents(server) == {"WEISS": "uploaded"}


def test_an_upload_that_another_overtakes_asks_before_replacing(server, page):
    unlock(page, server)
    held = hold_next_upload(page)
    upload(page, "Ama")
    route = held()
    store(server, "Ama")
    questions = answer(page, yes=False)
    route.continue_()
    note(page, "Kept")
    assert len(questions) == 1
    assert consents(server) == {"Ama": "stored"}


def test_the_form_is_locked_during_an_upload(server, page):
    unlock(page, server)
    held = hold_next_upload(page)
    upload(page, "Ama")
    route = held()
    assert page.locator("#upload :is(input, button):enabled").count() == 0
    assert focused(page) == "upload-heading"
    route.continue_()
    note(page, "Added Ama")
    assert page.is_editable("[name=name]")


def test_when_the_connection_drops_during_an_upload_the_error_and_the_form_stay(server, page):
    unlock(page, server)
    held = hold_next_upload(page)
    upload(page, "Ama")
    held().abort()
    note(page, re.compile("cannot be reached.* ready now"))
    page.click("#upload button")
    note(page, "Added Ama")


@pytest.mark.parametrize(
    ("fields", "error"),
    [({"consent": " "}, "consent” is blank."), ({"audio": b""}, "The file “a.wav” is empty.")],
)
def test_a_blank_part_of_an_upload_is_named(server, page, fields, error):
    unlock(page, server)
    upload(page, "Ama", **fields)
    note(page, error)
    assert consents(server) == {}


@pytest.mark.parametrize(("name", "button"), [("Ama", "#speak"), ("alloy", "#speak"), ("Ama", "#delete")])
def test_a_chosen_voice_that_has_gone_is_noted_and_no_other_speaks(server, page, name, button):
    store(server, name)
    unlock(page, server)
    page.select_option("#voice", name)
    delete(server, name)
    answer(page, yes=True)
    page.click(button)
    note(page, f"“{name}” is no longer on the server")
    assert listed(page) == ["Default", "plain"]
    expect(page.locator("#stop")).to_be_disabled()
    assert page.evaluate("window.loudest") == 0


def test_a_key_is_offered_its_own_and_shared_voices_and_deletes_only_its_own(server, page):
    store(server, "Mine")
    store(server, "Theirs", RIVAL)
    store(server, "Ours", ADMIN, shared="true")
    unlock(page, server)
    assert listed(page) == ["Default", "Mine", "Ours (shared)", "plain"]
    assert not page.is_visible("#shared")
    for name, can_delete in {"Mine": True, "Ours": False, "plain": False}.items():
        page.select_option("#voice", name)
        assert page.is_visible("#delete") == can_delete

    questions = answer(page, yes=True)
    upload(page, "Ours")
    expect(page.locator("#upload-note.error")).to_be_visible()
    assert questions == [], "it may not be replaced, so that is not offered"

    page.evaluate("document.getElementById('key').value = 'revoked'")
    page.click("#speak")
    expect(page.locator("#key")).to_be_visible()
    assert listed(page) == ["Default"]


def test_an_admin_shares_a_voice_and_deletes_it_for_everyone(server, page):
    unlock(page, server, ADMIN)
    page.check("#shared")
    upload(page, "Ours")
    note(page, "Added Ours")
    assert list(consents(server, RIVAL)) == ["Ours"]
    questions = answer(page, yes=True)
    page.click("#delete")
    note(page, "Deleted Ours")
    assert "for everyone" in questions[0]


def test_piper_is_offered_only_what_works(piper_server, page):
    voices = VoiceStore(psutil.Process(piper_server.process.pid).environ()["LEGATO_VOICES_DIR"], 10)
    voices.add("from a cloning model", audio=CLIP)
    try:
        page.goto(piper_server.http_url)
        expect(page.locator("#status")).to_have_text("Ready")
    finally:
        voices.delete("from a cloning model")
    page.click("#options summary")
    assert "cloning" not in page.inner_text("#voice")
    assert not any(page.is_visible(part) for part in ("#cloning", "#delete", "#instructions"))


# The page as a whole


def test_it_fits_a_phone_and_shows_an_uploads_error_beside_the_form(server, page):
    page.set_viewport_size({"width": 340, "height": 600})
    unlock(page, server)
    upload(page, "Ama", audio=b"This is not audio.")
    error = page.locator(".error")
    expect(error).to_be_in_viewport(ratio=1)
    expect(page.locator("#upload button")).to_be_in_viewport()
    boxes = [
        part.bounding_box() for part in page.locator(":is(input, select, textarea, button, dd):visible").all()
    ]
    assert len(boxes) > 15
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    assert all(box["width"] >= 90 and box["x"] + box["width"] <= 340 for box in boxes)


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
