"""Tiny CosyVoice3 through the three services, when its cache is what runs out."""

import asyncio
import base64

import httpx
import pytest

from legato import AsyncClient
from tests.support.deployments import serve_pipeline, voice_clip

TEXT = "The small boat drifted slowly past the old harbour wall."


@pytest.mark.slow
async def test_sixty_whole_files_never_keep_a_listener_out(tiny_checkpoint):
    keys = {"stage": {"kv_cache_memory_bytes": 40_000_000}, "first_audio_budget_s": 0.75}
    clip = voice_clip(1)
    voice = {"ref_audio": f"data:audio/wav;base64,{base64.b64encode(clip).decode()}", "ref_text": "A voice."}
    request = {"input": TEXT, "response_format": "wav", "max_new_tokens": 40, **voice}
    with serve_pipeline(
        "cosyvoice3", "--model", tiny_checkpoint("cosyvoice3"), "--device", "cpu", **keys
    ) as server:
        async with (
            httpx.AsyncClient(base_url=server.http_url, timeout=300) as http,
            AsyncClient(server.grpc_address) as client,
        ):
            files = asyncio.gather(*(http.post("/v1/audio/speech", json=request) for _ in range(60)))
            for _ in range(6):
                await asyncio.sleep(0.3)
                assert await client.synthesize(
                    TEXT, ref_audio=clip, ref_text="A voice.", max_new_tokens=25
                ).read()
            assert not files.done()
            assert {reply.status_code for reply in await files} == {200}
