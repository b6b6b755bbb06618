"""Lays a request out as the talker reads it: `start | preamble | transcript | text | task | clip tokens`."""

from collections.abc import Sequence
from dataclasses import dataclass

from legato.contract.talker import TalkRequest
from legato.errors import InvalidRequestError
from legato.models.cosyvoice3.text import SYSTEM, normalise
from legato.models.cosyvoice3.tokenizer import END_OF_PROMPT, TextTokenizer

_MIN_FRAMES_PER_TOKEN = 2
_MAX_FRAMES_PER_TOKEN = 20


@dataclass(frozen=True)
class Wording:
    """The two strings that the makers' front end tokenises. One of them holds `END_OF_PROMPT`."""

    context: str
    target: str
    """Its length bounds that of the speech."""
    continues_clip: bool = False
    """If not, the voice comes from code2wav alone."""


@dataclass(frozen=True)
class Prompt:
    text_ids: Sequence[int]
    clip_tokens: Sequence[int]
    min_frames: int
    max_frames: int


def wording(request: TalkRequest, transcript: str) -> Wording:
    """A field that holds the makers' preamble is taken as written, and any other is given one."""
    preamble, marker, words = request.text.rpartition(END_OF_PROMPT)
    if not (request.verbatim or marker):
        words = normalise(words, request.language)
    if not words.strip():
        raise InvalidRequestError("there is no text to speak", param="input")

    if instructions := request.instructions.strip():
        if marker and preamble.strip() != SYSTEM:
            raise InvalidRequestError(
                f"give the instruction in `instructions` or before the text's {END_OF_PROMPT}, not in both",
                param="instructions",
            )
        if END_OF_PROMPT not in instructions:
            instructions = f"{SYSTEM} {instructions.removeprefix(SYSTEM).lstrip()}".rstrip() + END_OF_PROMPT
        return Wording(instructions, words)
    if marker:
        return Wording("", preamble + marker + words)
    if not transcript.rpartition(END_OF_PROMPT)[2].strip():
        return Wording("", SYSTEM + END_OF_PROMPT + words)
    context = transcript if END_OF_PROMPT in transcript else SYSTEM + END_OF_PROMPT + transcript
    return Wording(context, words, continues_clip=True)


class PromptBuilder:
    """Turns a request into the talker's prompt."""

    def __init__(self, tokenizer: TextTokenizer) -> None:
        self._tokenizer = tokenizer

    def build(self, request: TalkRequest) -> Prompt:
        voice = request.voice.arrays
        if not voice:
            raise InvalidRequestError(
                "CosyVoice3 has no built-in voices: give reference audio, or a stored voice", param="voice"
            )
        worded = wording(request, voice["transcript"].tobytes().decode().strip())
        context, target = self._encode(worded.context), self._encode(worded.target)
        return Prompt(
            context + target,
            voice["tokens"].tolist() if worded.continues_clip else [],
            _MIN_FRAMES_PER_TOKEN * len(target),
            _MAX_FRAMES_PER_TOKEN * len(target),
        )

    def _encode(self, text: str) -> list[int]:
        """Only the first `END_OF_PROMPT` is a control token."""
        before, marker, after = text.partition(END_OF_PROMPT)
        encode = self._tokenizer.encode
        return [*encode(before), self._tokenizer.end_of_prompt, *encode(after)] if marker else encode(text)
