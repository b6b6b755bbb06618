"""Text for several speakers, laid out in the lines that Ming was trained on."""

import re
from collections.abc import Sequence

from legato.errors import InvalidRequestError

MAX_SPEAKERS = 8
TAGS = tuple(f"speaker_{number}:" for number in range(1, MAX_SPEAKERS + 1))

_TAG = re.compile(r"speaker_(\d{1,3}) ?[:：]")


def lay_out(text: str, speakers: int, param: str) -> str:
    """One line for each turn. Words before the first tag are the first speaker's."""
    parts = ["1", *_TAG.split(text)]
    turns = [(int(number), words.strip()) for number, words in zip(parts[::2], parts[1::2], strict=True)]
    for number, _ in turns:
        if not 1 <= number <= speakers:
            raise InvalidRequestError(f"speaker_{number} has no clip: the voice has {speakers}", param=param)
    return "".join(f" speaker_{number}:{words}\n" for number, words in turns if words)


def joint_transcript(transcripts: Sequence[str]) -> str:
    """Of the clips played in order. Each has its own, or one with speaker tags covers them all."""
    given = [transcript for transcript in transcripts if transcript.strip()]
    if len(transcripts) < 2 or not given:
        return "".join(given)
    if not any(_TAG.search(transcript) for transcript in given):
        if len(given) < len(transcripts):
            raise InvalidRequestError(
                "give every clip a transcript, or one transcript with tags such as 'speaker_2:'",
                param="ref_text",
            )
        given = [tag + transcript for tag, transcript in zip(TAGS, given, strict=False)]
    return lay_out(" ".join(given), len(transcripts), "ref_text")
