"""What a visitor does on the playground's page, and what others do to its server meanwhile."""

from playwright.sync_api import expect

from tests.support.api import (
    VOICES,
    body,
    http_client,
)
from tests.support.gateways import ACME
from tests.support.guarded_server import CLIP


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


def note(page, text):
    """Wait until the page says this, wherever it does."""
    found = page.get_by_role("status").filter(has_text=text).last
    expect(found).to_be_visible()
    return found


def listed(page):
    return page.locator("#voice option").all_inner_texts()


def focused(page):
    return page.evaluate("document.activeElement.id")
