"""The load generator's view of a gateway, with the cost of a gRPC client in place of one."""

import asyncio
import contextlib

from legato.bench.target import Pcm
from legato_gateway.request import Audio, Flushed, Interrupted, SpeechOptions


class GatewayTarget:
    def __init__(self, gateway, machine, host, rng):
        self.gateway, self.host, self._machine, self._rng = gateway, host, machine, rng

    def open(self, **options):
        return self.gateway.open(self._options(**options))

    def _options(self, **options):
        return SpeechOptions(seed=self._rng.getrandbits(48), **options)

    async def speak(self, text, **options):
        await self.cross(self._machine.call_s + self._machine.request_s)
        async with self.open(**options) as speech:
            speech.push(text)
            speech.end()
            async for event in speech:
                await self.cross()
                if isinstance(event, Audio):
                    yield Pcm(event.pcm, speech.sample_rate)

    @contextlib.asynccontextmanager
    async def converse(self):
        with self.gateway.call() as call, call.speak(self._options()):
            yield _Conversation(call, self.cross)

    async def cross(self, work_s=0.0):
        """A message between the client and the gateway, which has this much to do besides sending it."""
        await asyncio.sleep(self.host.spend(self._machine.message_s + work_s) + self._machine.latency_s)


class _Conversation:
    def __init__(self, call, cross):
        self._call, self._cross = call, cross
        self._interruptions = 0  # that are not answered yet

    async def speak(self, text):
        earlier = self._interruptions
        self._call.utterance.push(text)
        self._call.utterance.flush()
        async for event in self._call:
            if isinstance(event, Audio):
                await self._cross()
                yield Pcm(event.pcm, self._call.utterance.sample_rate)
            elif isinstance(event, Flushed):
                return
            elif isinstance(event, Interrupted):
                self._interruptions -= 1
                if (earlier := earlier - 1) < 0:
                    return

    def interrupt(self):
        self._interruptions += 1
        self._call.interrupt()
