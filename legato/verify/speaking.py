"""Has a server speak the test sentences, one at a time or all at once."""

import io
import time
import wave
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from legato import Client, InvalidRequestError, Options, Reference, Result
from legato.process.supervisor import private_server
from legato.verify.features import Feature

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
_REFERENCES = {
    "This is a short recording of my voice, made on a quiet morning at home.": 1.0,
    "I usually walk to work, because the bus is always late.": 0.8,
}
"""Transcripts, with the rate at which each is played. Played slower, the one voice passes for another."""


@dataclass(frozen=True)
class Take:
    """One sentence, as the server spoke it."""

    text: str
    pcm: bytes
    result: Result


@dataclass(frozen=True)
class Recording:
    """The takes of one pass over the test sentences."""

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


def try_feature(client: Client, feature: Feature, clips: Sequence[Reference], options: Options) -> Take | str:
    """The speech, or why the server refused it: a deployment may leave a feature out."""
    try:
        return record(client, feature.name, [feature.text], options | feature.request(clips)).takes[0]
    except InvalidRequestError as error:
        return str(error)


def warm_up(client: Client, options: Options) -> None:
    """Has the voice prepared, which the first sentence would otherwise be charged for."""
    with client.synthesize(SENTENCES[0], **options) as stream:
        next(stream)


def piper_references() -> list[Reference]:
    """Clean clips of two voices, with known transcripts."""
    with private_server("piper") as server, Client(server.grpc_address) as client:
        takes = record(
            client, "references", list(_REFERENCES), Options(seed=0, first_audio_budget_s=60.0)
        ).takes
    return [Reference(as_wav(take, _REFERENCES[take.text]), take.text) for take in takes]


def as_wav(take: Take, rate: float = 1.0) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setparams((1, 2, round(take.result.sample_rate * rate), 0, "NONE", ""))
        writer.writeframes(take.pcm)
    return file.getvalue()
