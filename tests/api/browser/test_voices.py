"""Choosing, uploading and deleting voices in the playground."""

import re

import psutil
import pytest
from playwright.sync_api import expect

from legato_gateway.voices.store import VoiceStore
from tests.support.api import (
    VOICES,
)
from tests.support.gateways import ADMIN, SOLO
from tests.support.guarded_server import CLIP
from tests.support.playground import consents, delete, focused, listed, note, store, unlock, upload
from tests.support.servers import wait_for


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


def test_a_blank_part_of_an_upload_is_named(server, page):
    unlock(page, server)
    upload(page, "Ama", consent=" ")
    note(page, "consent” is blank.")
    upload(page, "Ama", audio=b"")
    note(page, "The file “a.wav” is empty.")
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
    store(server, "Theirs", SOLO)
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
    assert list(consents(server, SOLO)) == ["Ours"]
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
