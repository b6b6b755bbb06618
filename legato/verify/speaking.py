"""Has a server speak the test sentences, one at a time or all at once."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from legato import Client, Options, Reference, Result
from legato.process.supervisor import private_server

SENTENCES = (
    "The kitchen window was open, and the smell of fresh bread filled the street.",
    "Please call me back before the office closes this afternoon.",
    "How many people are waiting for the next train to the airport?",
    "She found her keys under a pile of old newspapers.",
    "Heavy snow is expected in the mountains over the weekend, so drive slowly.",
    "We planted twelve apple trees behind the school last spring.",
    "The children laughed when the little dog jumped into the river.",
    "Good morning, and thank you for choosing our hotel.",
    "A strong cup of coffee is all that he needs to start the day.",
    "Nobody knew why the lights went out during the second half of the game.",
    "Could you show me the quickest way to the market?",
    "The new bridge will connect both sides of the city by next summer.",
    "My brother plays the piano every evening after work.",
    "If the weather stays warm, we can have dinner in the garden.",
    "The doctor said that a few days of rest should be enough.",
    "Remember to lock the door and turn off the television before you leave.",
)
_REFERENCE_TEXT = "This is a short recording of my voice, made on a quiet morning at home."


@dataclass(frozen=True)
class Take:
    text: str
    pcm: bytes
    result: Result


@dataclass(frozen=True)
class Recording:
    name: str
    takes: Sequence[Take]
    elapsed_s: float


def record(client: Client, name: str, texts: Sequence[str], options: Options, at_once: int = 1) -> Recording:
    options = options.copy()
    options["whole_file"] = at_once > 1  # a slow device then queues what it would have refused

    def speak(text: str) -> Take:
        stream = client.synthesize(text, **options)
        return Take(text, stream.read(), stream.result)

    pool = ThreadPoolExecutor(at_once)
    try:
        started_at = time.perf_counter()
        takes = list(pool.map(speak, texts))
        return Recording(name, takes, time.perf_counter() - started_at)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for speech


def warm_up(client: Client, options: Options) -> None:
    """Has the voice prepared, which the first sentence would otherwise be charged for."""
    with client.synthesize(SENTENCES[0], **options) as stream:
        next(stream)


def piper_reference() -> Reference:
    """A clean clip with a known transcript, for a model that has no voice of its own."""
    with private_server("piper") as server, Client(server.grpc_address) as client:
        return Reference(client.synthesize(_REFERENCE_TEXT, seed=0, format="wav").read(), _REFERENCE_TEXT)
