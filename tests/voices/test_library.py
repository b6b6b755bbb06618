"""Reading a stored voice for a request."""

import asyncio
from unittest.mock import patch

from legato_gateway.voices.file import SHARED
from legato_gateway.voices.library import VoiceLibrary
from legato_gateway.voices.store import VoiceStore


async def test_only_a_changed_voice_needs_a_thread_and_another_gateways_change_is_seen_at_once(tmp_path):
    ours, theirs = VoiceLibrary(VoiceStore(tmp_path, 10)), VoiceStore(tmp_path, 10)
    with patch("asyncio.to_thread", wraps=asyncio.to_thread) as hops:
        for number in range(10):
            if number % 2:
                theirs.delete("ada")
                assert await ours.read("ada", SHARED) is None
            theirs.add("ada", audio=bytes([number]), replace=True)
            assert [(await ours.read("Ada", SHARED)).audio for _ in range(3)] == [bytes([number])] * 3
    assert hops.call_count == 10
