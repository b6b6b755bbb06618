"""What the turns of one utterance share."""

import hashlib
from dataclasses import dataclass, field

from legato.deploy.plan import Plan
from legato_gateway.fleet.models import ModelInfo
from legato_gateway.request import SpeechOptions
from legato_gateway.session.history import SessionHistory
from legato_gateway.session.inbox import Inbox
from legato_gateway.session.outbox import Outbox
from legato_gateway.voices.resolver import ResolvedVoice


def segment_seed(seed: int, index: int, interruptions: int = 0) -> int:
    """`index` counts from the last interruption, since how far a dropped turn had got is down to timing."""
    name = f"{seed}/{index}/{interruptions}" if interruptions else f"{seed}/{index}"
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8).digest()) >> 1


@dataclass(eq=False)
class UtteranceState:
    """An utterance's settings, its two queues, and the counters that run on from one turn to the next."""

    request_id: str
    seed: int
    options: SpeechOptions
    plan: Plan
    model: ModelInfo
    history: SessionHistory
    inbox: Inbox
    outbox: Outbox
    voice: ResolvedVoice = field(default_factory=ResolvedVoice)
    turns: int = 0
    segments: int = 0
    seeds: int = 0
    """The number of segments that have been given a seed since the last interruption."""
    interruptions: int = 0
    hurried: bool = False
    """Half of a drain has passed, so a turn ends at its next flush."""

    def __post_init__(self) -> None:
        model, speed = self.model.capabilities, self.options.speed
        # The talker speeds up as far as it can, and the gateway time-stretches the audio for the rest.
        self.talker_speed = min(speed, model.fastest_native_speed or speed) if model.native_speed else 1.0
        self.playback_rate = speed / self.talker_speed
        asked_s = self.options.first_audio_budget_s
        self.budget_s = self.plan.first_audio_budget_s if asked_s is None else asked_s

    def next_seed(self) -> int:
        self.seeds += 1
        return segment_seed(self.seed, self.seeds - 1, self.interruptions)

    def expected_s(self, chars: int) -> float:
        return self.model.rate.seconds(chars) / self.talker_speed
