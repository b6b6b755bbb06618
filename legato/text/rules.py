"""An ordered list of rewrites."""

import re
from collections.abc import Callable

Replacement = str | Callable[[re.Match[str]], str]


class Rules:
    def __init__(self, *rules: tuple[str, Replacement]) -> None:
        self._rules = [(re.compile(pattern), replacement) for pattern, replacement in rules]

    def apply(self, text: str) -> str:
        for pattern, replacement in self._rules:
            text = pattern.sub(replacement, text)
        return text
