"""The real services in virtual time, on models with a small memory, for tests that depend on timing."""

import asyncio
from dataclasses import dataclass

from prometheus_client import REGISTRY

from benchmarks.simulation.machine import Machine, noisy
from benchmarks.simulation.models import Price, PricedDecoder, PricedTalker, Shape
from benchmarks.simulation.server import Deployment
from legato.bench import Reply, Status, hear
from legato.errors import OverloadedError
from legato_gateway.request import Audio, Finished, Flushed, Interrupted

SENTENCE = "The small boat drifted slowly past the old harbour wall while the gulls kept circling."

# Like Piper: a prefill for each sentence, frames by the hundred, and little to gain from batching.
_SMALL = Shape(
    "piper",
    frame_s=0.012,
    talker=Price(0.002, 0.00006),
    prefill=Price(0.0, 0.03),
    decoder=Price(0.002, 0.00034),
    lookahead=13,
    autoregressive=False,
)


class _Memory:
    room = 10_000

    def open(self, request):
        if not self.room:
            raise OverloadedError("no slot is free")
        self.room -= 1
        return super().open(request)

    def close(self, slot):
        self.room += 1


class _Talker(_Memory, PricedTalker):
    pass


class _Decoder(_Memory, PricedDecoder):
    pass


@dataclass(frozen=True)
class Small(Deployment):
    """About 18 times real time. Set `server.talker.room` or `server.decoder.room` to limit the slots."""

    shape: Shape = _SMALL
    devices: tuple[str, str] = ("cpu", "cpu")
    machine: Machine = noisy(1.28)  # noqa: RUF009 - it is frozen

    def models(self, talkers_process, decoders_process):
        return _Talker(self.shape, talkers_process), _Decoder(self.shape, decoders_process)


def now():
    return asyncio.get_running_loop().time()


def counter(name, **labels):
    """A function that gives how much the series has grown since this call."""
    before = REGISTRY.get_sample_value(name, labels) or 0.0
    return lambda: REGISTRY.get_sample_value(name, labels) - before


def listen(target, text=SENTENCE):
    return hear(target, Reply(text, now()))


async def greet(stack, target, count, every_s):
    """Open so many sessions, each of which has had its first turn."""
    conversations = []
    for _ in range(count):
        conversations.append(await stack.enter_async_context(target.converse()))
        assert (await listen(conversations[-1], "Hello.")).status is Status.COMPLETE
        await asyncio.sleep(every_s)
    return conversations


async def say(speech, text):
    speech.push(text)
    speech.flush()
    return await answer(speech)


async def answer(speech):
    """The events up to the next that answers a command."""
    events = []
    async for event in speech:
        events.append(event)
        if isinstance(event, Flushed | Interrupted | Finished):
            break
    return events


def audio_s(events, sample_rate=1000):
    return sum(len(event.pcm) for event in events if isinstance(event, Audio)) / 2 / sample_rate
