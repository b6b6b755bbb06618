"""Lays a request out as the talker reads it: `start | prompt text | target text | task | clip tokens`."""

from collections.abc import Sequence
from dataclasses import dataclass

from legato.contract.talker import TalkRequest
from legato.errors import InvalidRequestError
from legato.models.cosyvoice3.tokenizer import END_OF_PROMPT, TextTokenizer, split_at_tags
from legato.models.normalisation import Normaliser, grammar_for

_SYSTEM = "You are a helpful assistant."
_MIN_FRAMES_PER_TOKEN = 2
_MAX_FRAMES_PER_TOKEN = 20


@dataclass(frozen=True)
class Prompt:
    text_ids: Sequence[int]
    clip_tokens: Sequence[int]
    min_frames: int
    max_frames: int


class PromptBuilder:
    """The talker continues the voice's clip only if it has the transcript and no instructions.

    Otherwise (the makers' cross-lingual and instruct modes) the voice comes from code2wav alone.
    """

    def __init__(self, tokenizer: TextTokenizer) -> None:
        self._tokenizer = tokenizer
        self._normalise = Normaliser()

    def build(self, request: TalkRequest) -> Prompt:
        voice = request.voice.arrays
        if not voice:
            raise InvalidRequestError(
                "CosyVoice3 has no built-in voices: give reference audio, or a stored voice", param="voice"
            )
        target = self._spoken_ids(request.text)
        if not target:
            raise InvalidRequestError("there is no text to speak", param="input")

        # Callers who come from other servers write the makers' preamble themselves.
        instruction = request.instructions.strip().removeprefix(_SYSTEM).removesuffix(END_OF_PROMPT).strip()
        transcript = voice["transcript"].tobytes().decode().strip().removeprefix(_SYSTEM + END_OF_PROMPT)

        ids = [*self._tokenizer.encode(f"{_SYSTEM} {instruction}".rstrip()), self._tokenizer.end_of_prompt]
        clip_tokens = []
        if transcript and not instruction:
            ids += self._spoken_ids(transcript)
            clip_tokens = voice["tokens"].tolist()
        return Prompt(
            ids + target,
            clip_tokens,
            _MIN_FRAMES_PER_TOKEN * len(target),
            _MAX_FRAMES_PER_TOKEN * len(target),
        )

    def _spoken_ids(self, text: str) -> list[int]:
        pieces = split_at_tags(text.strip())
        if language := grammar_for(" ".join(pieces[::2])):
            pieces[::2] = [self._normalise(piece, language) for piece in pieces[::2]]
        return self._tokenizer.encode("".join(pieces))
