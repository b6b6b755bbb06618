"""The playground on a small screen, and while its server comes and goes."""

import contextlib
import re

import httpx
import pytest
from playwright.sync_api import expect

from legato import Client
from tests.support.playground import speak, unlock, upload
from tests.support.servers import free_port, start, wait_for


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
