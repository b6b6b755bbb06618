import os

import pytest
from playwright.sync_api import expect

from tests.support.api import (
    PATIENCE_S,
)
from tests.support.browser import chromium
from tests.support.gateways import ACME, ADMIN, SOLO
from tests.support.playground import consents, delete

_NOTE_AUDIO = """
    const start = AudioBufferSourceNode.prototype.start;
    window.loudest = 0;
    AudioBufferSourceNode.prototype.start = function (...when) {
        for (const sample of this.buffer.getChannelData(0)) window.loudest = Math.max(window.loudest, sample);
        start.apply(this, when);
    };
"""

expect.set_options(timeout=1000 * PATIENCE_S)


@pytest.fixture(scope="package")
def browser():
    """It cannot last the session: while Playwright runs, no other event loop can."""
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    scale = 1.5 if "PLAYGROUND_SCREENSHOT" in os.environ else 1
    with browser.new_page(viewport={"width": 800, "height": 680}, device_scale_factor=scale) as page:
        faults = []
        page.set_default_timeout(1000 * PATIENCE_S)
        page.on("pageerror", lambda error: faults.append(error))
        page.add_init_script(_NOTE_AUDIO)
        yield page
        assert faults == []


@pytest.fixture
def server(keyed_server):
    """A model that clones and costs nothing, with named keys. Each test finds it with no stored voices."""
    yield keyed_server
    for key in (ADMIN, ACME, SOLO):
        for name in consents(keyed_server, key):
            delete(keyed_server, name, key)
