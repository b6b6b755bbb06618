"""LiveKit's Python plugins, with their retries off."""

import asyncio
import contextlib
import re
import time

import aiohttp
from livekit.agents import Agent, AgentSession, APIConnectOptions
from livekit.agents.voice import io
from livekit.agents.voice.transcription import TranscriptSynchronizer
from livekit.plugins import cartesia, deepgram, elevenlabs

ONCE = APIConnectOptions(max_retry=0)
PLUGINS = {
    "cartesia": (cartesia.TTS, "", "voice"),
    "elevenlabs": (elevenlabs.TTS, "/v1", "voice_id"),
    "deepgram": (deepgram.TTS, "/v1/speak", "model"),
}


@contextlib.asynccontextmanager
async def plugin(route, url, key, voice):
    kind, path, option = PLUGINS[route.split()[0]]
    async with (
        aiohttp.ClientSession() as http,
        kind(base_url=url + path, api_key=key, http_session=http, **{option: voice} if voice else {}) as tts,
    ):
        yield tts


async def speak(route, url, key, voice, text):
    async with plugin(route, url, key, voice) as tts:
        if route.endswith("http"):
            stream = tts.synthesize(text, conn_options=ONCE)
        else:
            stream = tts.stream(conn_options=ONCE)
            stream.push_text(text)
            stream.end_input()
        async with stream:
            frames = [event.frame async for event in stream]
    return {"audio": b"".join(frame.data.tobytes() for frame in frames), "rate": frames[0].sample_rate}


class Speaker(io.AudioOutput):
    """Stands in for a room's audio track."""

    def __init__(self, rate):
        super().__init__(
            label="speaker", capabilities=io.AudioOutputCapabilities(pause=False), sample_rate=rate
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
            left_s = self._started_at + len(self._audio) / 2 / self.sample_rate - time.time()
            self._ending = asyncio.get_running_loop().call_later(left_s, self._finish, False)

    def clear_buffer(self):
        if self._audio:
            self._finish(True)

    def _finish(self, interrupted):
        if self._ending:
            self._ending.cancel()
        played = self._audio[: 2 * round((time.time() - self._started_at) * self.sample_rate)]
        self.turns.append(played)
        self._audio, self._ending = bytearray(), None
        self.on_playback_finished(
            playback_position=len(played) / 2 / self.sample_rate, interrupted=interrupted
        )


async def tokens(text):
    for token in re.findall(r"\s?\S{1,4}", text):
        yield token
        await asyncio.sleep(0.01)


async def interrupt(route, url, key, text, after_s):
    """Interrupts an agent, which then speaks again. Gives what it played until then, and its history."""
    async with plugin(route, url, key, None) as tts:
        session = AgentSession(
            tts=tts,
            use_tts_aligned_transcript=True,
            # The defaults of these two would listen to a user, with LiveKit's own models.
            vad=None,
            turn_handling={"turn_detection": "manual", "interruption": {"mode": "vad"}},
        )
        speaker = Speaker(tts.sample_rate)
        synchronizer = TranscriptSynchronizer(next_in_chain_audio=speaker, next_in_chain_text=None)
        session.output.audio = synchronizer.audio_output
        session.output.transcription = synchronizer.text_output
        await session.start(Agent(instructions=""), record=False)
        session.say(tokens(text))
        await speaker.started.wait()
        await asyncio.sleep(after_s)
        await session.interrupt()
        await session.say(tokens("Yes, go on."))
        history = [item.text_content for item in session.history.items if item.type == "message"]
        await session.aclose()
    return {"audio": speaker.turns[0], "rate": tts.sample_rate, "history": history}
