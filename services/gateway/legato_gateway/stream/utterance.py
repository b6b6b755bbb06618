"""What a stream's talking and decoding halves share: the segments between them, and where it stands."""

import hashlib
import math
import time
from collections import deque
from dataclasses import dataclass, field

from legato.contract.frames import Frames
from legato.deploy.plan import Plan
from legato.streaming.chunking import Chunker
from legato.text.length import weight
from legato.v1 import stages_pb2 as pb
from legato_gateway.fleet.fleet import ModelInfo
from legato_gateway.request import Flushed, SpeechOptions
from legato_gateway.stream.output import Output
from legato_gateway.stream.script import Script

_LEAST_LEFT_S = 0.5  # of a segment that has outrun its estimate


def segment_seed(seed: int, index: int) -> int:
    return int.from_bytes(hashlib.blake2b(f"{seed}/{index}".encode(), digest_size=8).digest()) >> 1


class SpeakingRate:
    """Seconds of speech for a character, learnt from this server's segments. It bears only on timing."""

    def __init__(self) -> None:
        self._seconds, self._chars = 7.0, 100.0

    def seconds(self, chars: int) -> float:
        return chars * self._seconds / self._chars

    def learn(self, chars: int, seconds: float) -> None:
        self._seconds, self._chars = 0.98 * self._seconds + seconds, 0.98 * self._chars + chars


@dataclass(eq=False)
class Segment:
    index: int
    text: str
    """Empty for a passage with nothing to say."""
    seed: int
    expected_s: float
    frames: Frames
    """All that the talker has made, kept so that either stage can be replaced."""
    finish: int = pb.FINISH_UNSPECIFIED
    decoded: int = 0
    samples: int = 0


@dataclass(eq=False)
class Utterance:
    request_id: str
    seed: int
    options: SpeechOptions
    plan: Plan
    model: ModelInfo
    script: Script
    output: Output
    rate: SpeakingRate
    queue: deque[Segment | Flushed] = field(default_factory=deque)
    """From the segment being decoded to the one being talked."""
    segments: int = 0
    capped: bool = False

    def __post_init__(self) -> None:
        self.chunker = Chunker(self.plan.chunks, self.model.spec, self.options.initial_chunk_frames)
        self.wanted = self.chunker.first_frames
        """The fewest further frames that could release audio."""
        native = self.model.capabilities.native_speed
        self.talker_speed, self.stretch = (self.options.speed, 1.0) if native else (1.0, self.options.speed)

    def add_segment(self, text: str) -> Segment:
        seed = segment_seed(self.seed, self.segments)
        segment = Segment(
            self.segments, text, seed, self._expected_s(weight(text)), self.model.spec.no_frames()
        )
        self.segments += 1
        self.queue.append(segment)
        return segment

    def slack(self) -> float:
        return self.output.slack(time.monotonic())

    def undecoded(self) -> int:
        return sum(len(segment.frames) - segment.decoded for segment in self._segments())

    def untalked_s(self) -> float:
        """Audio that the talker has yet to make of the text so far."""
        frame_s = self.model.spec.frame_s
        begun = (segment for segment in self._segments() if segment.text and not segment.finish)
        left_s = sum(max(s.expected_s - len(s.frames) * frame_s, _LEAST_LEFT_S) for s in begun)
        return left_s + self._expected_s(self.script.pending_chars)

    def between_stages_s(self) -> float:
        spec = self.model.spec
        return sum(
            max(0.0, len(s.frames) * spec.frame_s - s.samples / spec.sample_rate) for s in self._segments()
        )

    def talker_pace(self, decoder_s: float) -> pb.Pace:
        """`decoder_s` is how long before their time frames must be made."""
        spec = self.model.spec
        lead_s = self.between_stages_s() - (spec.lookahead + spec.alignment) * spec.frame_s
        slack_s = self.slack() + lead_s / self.stretch - decoder_s
        return self._pace(slack_s if self.output.has_deadline else max(0.0, slack_s), self.untalked_s())

    def decoder_pace(self) -> pb.Pace:
        return self._pace(self.slack(), self.untalked_s() + self.between_stages_s())

    def _pace(self, slack_s: float, remaining_s: float) -> pb.Pace:
        return pb.Pace(
            slack_s=slack_s,
            playing=self.output.has_deadline,
            remaining_s=remaining_s if self.script.ended else math.inf,
        )

    def _expected_s(self, chars: int) -> float:
        return self.rate.seconds(chars) / self.talker_speed

    def _segments(self) -> list[Segment]:
        return [item for item in self.queue if isinstance(item, Segment)]
