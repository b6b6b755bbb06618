"""Drives a decoder directly, as a stage would, and compares its audio."""

import itertools

import numpy as np

from legato.contract.decoder import Feed
from legato.errors import LegatoError


def decode_jobs(decoder, jobs, *, stagger=0, sits_out=lambda number, step: False):
    """Run (request, frames, chunk size) jobs together, each joining `stagger` steps after the last.

    Gives each one's samples. Frames that fill their last chunk are followed by the end mark on its own.
    """
    slots, fed, parts = {}, [0] * len(jobs), [[] for _ in jobs]
    for step in itertools.count():
        feeds = {}
        for number, (request, frames, chunk) in enumerate(jobs):
            if step == number * stagger:
                slots[number] = decoder.open(request)
            if number in slots and not sits_out(number, step):
                start, fed[number] = fed[number], fed[number] + chunk
                feeds[number] = Feed(slots[number], frames[start : start + chunk], fed[number] > len(frames))
        for number, result in zip(feeds, decoder.decode(list(feeds.values())) if feeds else [], strict=True):
            if isinstance(result, LegatoError):
                raise result
            parts[number].append(result.samples)
            if result.finished:
                decoder.close(slots.pop(number))
        if not slots and all(parts):
            break
    return [np.concatenate(samples) for samples in parts]


def feed(decoder, slot, frames, last=False):
    """Hand over `frames`, and collect all the audio that they release."""
    parts = []
    while True:
        (result,) = decoder.decode([Feed(slot, frames, last)])
        if isinstance(result, LegatoError):
            raise result
        parts.append(result.samples)
        if result.finished or (not last and decoder.wanted(slot)):
            return np.concatenate(parts)
        frames = frames[:0]


def decibels(audio, expected):
    """How far below `expected` the difference lies."""
    assert audio.shape == expected.shape
    return 10 * np.log10(np.var(expected) / (np.mean(np.square(audio - expected)) + 1e-20))
