"""Other people's pages, as a real browser lets them call the server."""

from tests.support.api import (
    new_token,
)
from tests.support.gateways import ACME
from tests.support.guarded_server import media_server

_SPEAK = """async ([server, token]) => {
    const headers = token ? { Authorization: `Bearer ${token}` } : {};
    const body = JSON.stringify({ input: "Hello." });
    const fetched = await fetch(`${server}/v1/audio/speech`, { method: "POST", headers, body }).then(
        async (reply) => {
            if (!reply.ok) return (await reply.json()).error.message;
            const context = new OfflineAudioContext(1, 1, 24000);
            const sound = await context.decodeAudioData(await reply.arrayBuffer());
            return sound.duration > 0.2 && reply.headers.has("X-Request-Id") ? "spoke" : "wrong";
        },
        () => "refused",
    );
    const socket = new WebSocket(`${server.replace("http", "ws")}/tts/websocket?access_token=${token}`);
    socket.onopen = () => socket.send(JSON.stringify({ context_id: "a", transcript: "Hello." }));
    return [fetched, await new Promise((resolve) => {
        socket.onmessage = (event) => resolve(JSON.parse(event.data).data ? "spoke" : "wrong");
        socket.onerror = () => resolve("refused");
    })];
}"""


def test_only_an_allowed_page_with_a_live_token_speaks(keyed_server, fake_server, page):
    def speak_from(url, target, token):
        page.goto(url)
        return page.evaluate(_SPEAK, [target.http_url, token])

    live = new_token(keyed_server, ACME, grants={"tts": True})
    expired = new_token(keyed_server, ACME, expires_in=0.001)
    with media_server() as other_site:
        allowed, other = f"{keyed_server.site}/page.html", f"http://{other_site.host}/page.html"
        assert speak_from(allowed, keyed_server, live) == ["spoke", "spoke"]
        assert speak_from(allowed, keyed_server, expired) == ["the token has expired", "refused"]
        assert speak_from(other, keyed_server, live) == ["refused", "refused"]

        before = fake_server.metrics()("legato_requests_total")
        assert speak_from(other, fake_server, "") == ["refused", "refused"]
        assert fake_server.metrics()("legato_requests_total") == before, "it spoke, though unheard"
    assert speak_from(f"{fake_server.http_url}/metrics", fake_server, "") == ["spoke", "spoke"]
