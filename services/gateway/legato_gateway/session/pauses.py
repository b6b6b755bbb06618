"""How much silence follows a segment. It depends on the request and its audio alone, never on load."""

from legato.contract.capabilities import Capabilities
from legato.deploy.plan import Pauses
from legato.text.segment import Ending, Segment

_SENTENCE_S = 0.4
_PARAGRAPH_SENTENCES = 2


def added_silence_s(
    segment: Segment, made_s: float, *, pauses: Pauses, model: Capabilities, speed: float, last: bool
) -> float:
    """`made_s` is the silence that the segment's audio ends in. `last`: the utterance ends with it."""
    if segment.break_s is not None:
        return max(0.0, segment.break_s - made_s)
    if last or segment.ending is Ending.CUT:
        return 0.0
    wanted_s = (model.segment_gap_s or _SENTENCE_S) if pauses.sentence_s is None else pauses.sentence_s
    if segment.ending is Ending.PARAGRAPH:
        wanted_s = _PARAGRAPH_SENTENCES * wanted_s if pauses.paragraph_s is None else pauses.paragraph_s
    return max(0.0, wanted_s / speed - made_s)
