"""Ming's prompt as token ids, and the places in it where computed embeddings go."""

import copy
from dataclasses import dataclass

from tokenizers import Tokenizer

TASKS = {
    "speech": "Please generate speech based on the following description.\n",
    "music": "Please generate music based on the following description.\n",
    "sound": "Please generate audio events based on given text.\n",
}
TEXT_LABEL = " Text input:\n"
END_OF_CAPTION, AUDIO, PATCH = "<|endoftext|>", "<audio>", "<audioPatch>"

_MUSIC_FIELDS = ("Genre: ", "Mood: ", "Instrument: ", "Theme: ", "Duration: ")


@dataclass(frozen=True)
class Template:
    """Each string is tokenised on its own."""

    user: tuple[str, ...]
    speaker: tuple[str, str, str]
    """The middle token's embedding is replaced by the speaker's."""
    assistant: tuple[str, ...]


DENSE = Template(
    user=("<|im_start|>system\nYou are a helpful assistant.<|im_end|>\n", "<|im_start|>user\n"),
    speaker=("<|vision_start|>", "<|vision_pad|>", "<|vision_end|>\n"),
    assistant=("<|im_end|>\n", "<|im_start|>assistant\n"),
)
MOE = Template(
    user=("<role>HUMAN</role>",), speaker=("<spk>", PATCH, "</spk>\n"), assistant=("<role>ASSISTANT</role>",)
)


@dataclass(frozen=True)
class Prompt:
    ids: list[int]
    """A clip's patches follow these."""
    speaker_slots: list[int]


class PromptBuilder:
    def __init__(self, tokenizer: Tokenizer, template: Template) -> None:
        self._template = template
        self._words = tokenizer
        self._markup = copy.copy(tokenizer)
        self._markup.encode_special_tokens = False

    def __call__(self, task: str, text: str, speakers: int, transcript: str, caption: str | None) -> Prompt:
        opener, slot, closer = self._template.speaker
        ids, slots = _encode(self._markup, *self._template.user, TASKS[task]), []
        for number in range(1, speakers + 1):
            ids += _encode(self._markup, f"  speaker_{number}:", opener)
            slots.append(len(ids))
            ids += _encode(self._markup, slot, closer)
        if not all(field in text for field in _MUSIC_FIELDS):
            ids += _encode(self._markup, TEXT_LABEL)
        ids += _encode(self._words, transcript, text) + _encode(self._markup, *self._template.assistant)
        if caption is not None:
            ids += _encode(self._words, caption) + _encode(self._markup, END_OF_CAPTION)
        return Prompt(ids + _encode(self._markup, AUDIO), slots)


def _encode(tokenizer: Tokenizer, *pieces: str) -> list[int]:
    return [number for piece in pieces for number in tokenizer.encode(piece, add_special_tokens=False).ids]
