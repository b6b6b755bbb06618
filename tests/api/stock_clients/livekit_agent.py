"""A LiveKit agent that is interrupted, and then speaks again. Prints its history, and saves what it played.

python livekit_agent.py URL KEY REPLY AFTER_S
"""

import asyncio
import json
import re
import sys
import time
from pathlib import Path

import aiohttp
from livekit.agents import Agent, AgentSession
from livekit.agents.voice import io
from livekit.agents.voice.transcription import TranscriptSynchronizer
from livekit.plugins import cartesia

url, key, reply, after_s = sys.argv[1:]
RATE = 24_000


class Speaker(io.AudioOutput):
    """Stands in for a room's audio track."""

    def __init__(self):
        super().__init__(
            label="speaker", capabilities=io.AudioOutputCapabilities(pause=False), sample_rate=RATE
        )
        self.turns = []
        self.started = asyncio.Event()
        self._audio, self._started_at, self._ending = bytearray(), 0.0, None

    async def capture_frame(self, frame):
        await super().capture_frame(frame)
        if not self._audio:
            self._started_at = time.time()
            self.on_playback_started(created_at=self._started_at)
            self.started.set()
        self._audio += frame.data.tobytes()

    def flush(self):
        super().flush()
        if self._audio and not self._ending:
            left_s = self._started_at + len(self._audio) / 2 / RATE - time.time()
            self._ending = asyncio.get_running_loop().call_later(left_s, self._finish, False)

    def clear_buffer(self):
        if self._audio:
            self._finish(True)

    def _finish(self, interrupted):
        if self._ending:
            self._ending.cancel()
        played = self._audio[: 2 * round((time.time() - self._started_at) * RATE)]
        self.turns.append(played)
        self._audio, self._ending = bytearray(), None
        self.on_playback_finished(playback_position=len(played) / 2 / RATE, interrupted=interrupted)


async def tokens(text):
    for token in re.findall(r"\s?\S{1,4}", text):
        yield token
        await asyncio.sleep(0.01)


async def main():
    async with aiohttp.ClientSession() as http:
        session = AgentSession(
            tts=cartesia.TTS(base_url=url, api_key=key, http_session=http),
            use_tts_aligned_transcript=True,
            # The defaults of these two would listen to a user, with LiveKit's own models.
            vad=None,
            turn_handling={"turn_detection": "manual", "interruption": {"mode": "vad"}},
        )
        speaker = Speaker()
        synchronizer = TranscriptSynchronizer(next_in_chain_audio=speaker, next_in_chain_text=None)
        session.output.audio, session.output.transcription = (
            synchronizer.audio_output,
            synchronizer.text_output,
        )
        await session.start(Agent(instructions=""), record=False)
        session.say(tokens(reply))
        await speaker.started.wait()
        await asyncio.sleep(float(after_s))
        await session.interrupt()
        await session.say(tokens("Yes, go on."))
        history = [item.text_content for item in session.history.items if item.type == "message"]
        await session.aclose()
        return speaker.turns[0], history


played, history = asyncio.run(main())
Path("played").write_bytes(played)
print(json.dumps(history))
