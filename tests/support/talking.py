"""Drives a talker directly, as a stage would."""

from legato.contract.frames import Frames
from legato.errors import LegatoError


def talk(talker, requests, *, stagger=0, credit=1, sits_out=lambda number, step: False):
    """Run requests together, each joining `stagger` steps after the last. Gives (frames, finish) pairs."""
    slots, parts, finishes = {}, [[] for _ in requests], [None] * len(requests)
    step = 0
    try:
        while None in finishes:
            for number, request in enumerate(requests):
                if step == number * stagger:
                    slots[number] = talker.open(talker.prompt(request))
            active = [number for number in slots if not sits_out(number, step)]
            results = talker.step([(slots[number], credit) for number in active]) if active else []
            for number, spoken in zip(active, results, strict=True):
                if isinstance(spoken, LegatoError):
                    raise spoken
                assert len(spoken.frames) <= credit
                parts[number].append(spoken.frames)
                if spoken.finish:
                    finishes[number] = spoken.finish
                    talker.close(slots.pop(number))
            step += 1
    finally:
        for slot in slots.values():
            talker.close(slot)
    return [(Frames.join(frames), finish) for frames, finish in zip(parts, finishes, strict=True)]


def talk_alone(talker, request):
    return talk(talker, [request])[0][0]
