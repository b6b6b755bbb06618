"""The load generator's view of a gateway, with no door in between."""

import contextlib

from legato.bench.target import Pcm
from legato_gateway.request import Audio, Flushed, Interrupted, SpeechOptions


class GatewayTarget:
    def __init__(self, gateway, rng):
        self.gateway, self._rng = gateway, rng

    def open(self, **options):
        return self.gateway.open(SpeechOptions(seed=self._rng.getrandbits(48), **options))

    async def speak(self, text, **options):
        async with self.open(**options) as speech:
            speech.push(text)
            speech.end()
            async for event in speech:
                if isinstance(event, Audio):
                    yield Pcm(event.pcm, speech.sample_rate)

    @contextlib.asynccontextmanager
    async def converse(self):
        async with self.open() as speech:
            yield _Conversation(speech)


class _Conversation:
    def __init__(self, speech):
        self._speech = speech
        self._interruptions = 0  # that are not answered yet

    async def speak(self, text):
        earlier = self._interruptions
        self._speech.push(text)
        self._speech.flush()
        async for event in self._speech:
            if isinstance(event, Audio):
                yield Pcm(event.pcm, self._speech.sample_rate)
            elif isinstance(event, Flushed):
                return
            elif isinstance(event, Interrupted):
                self._interruptions -= 1
                if (earlier := earlier - 1) < 0:
                    return

    def interrupt(self):
        self._interruptions += 1
        self._speech.interrupt()
