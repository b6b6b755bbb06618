"""A YAML document whose every value remembers where it was written."""

from __future__ import annotations

import difflib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from legato.errors import ConfigurationError


@dataclass(frozen=True, eq=False)
class Node:
    """Scalars stay text until the schema says what they are, so quoting a number changes nothing."""

    value: dict[str, Node] | list[Node] | str | None
    source: str
    """A file's path, or the flag that held the value."""
    line: int | None = None
    key: str = ""
    """The path from the document's root, such as `stages[0].devices`."""

    @property
    def place(self) -> str:
        return self.source if self.line is None else f"{self.source}:{self.line}"

    def fault(self, problem: str) -> ConfigurationError:
        return ConfigurationError(": ".join(part for part in (self.place, self.key, problem) if part))

    def holding(self, value: dict[str, Node] | list[Node] | str | None) -> Node:
        return replace(self, value=value)

    def entries(self) -> dict[str, Node]:
        if self.value is None:
            return {}
        if not isinstance(self.value, dict):
            raise self.fault("must be a map: write `key: value` lines, with a space after each colon")
        return self.value

    def items(self) -> list[Node]:
        if self.value is None:
            return []
        if not isinstance(self.value, list):
            raise self.fault("must be a list: start each entry with `- `")
        return self.value

    def text(self) -> str:
        if not isinstance(self.value, str):
            raise self.fault("must be a single value")
        return self.value

    def get(self, name: str) -> Node | None:
        """The entry of a map, unless it is missing or left empty."""
        entry = self.entries().get(name)
        return None if entry is None or entry.value is None else entry

    def __getitem__(self, name: str) -> Node:
        """The entry of a map. A missing one is empty, and blames the map's own line."""
        return self.entries().get(name) or replace(self, value=None, key=join_key(self.key, name))

    def plain(self) -> Any:
        """Dicts, lists and strings. A key that was left empty is left out."""
        if isinstance(self.value, dict):
            return {name: entry.plain() for name, entry in self.value.items() if entry.value is not None}
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        return self.value

    def leaves(self) -> Iterator[Node]:
        """The settings at or below this node. A list of scalars is one setting."""
        if isinstance(self.value, dict) and self.value:
            for entry in self.value.values():
                yield from entry.leaves()
        elif isinstance(self.value, list) and any(isinstance(item.value, dict) for item in self.value):
            for item in self.value:
                yield from item.leaves()
        else:
            yield self


def join_key(parent: str, name: str) -> str:
    return f"{parent}.{name}" if parent else name


def closest(word: str, known: Iterable[str]) -> str | None:
    """What `word` is probably a misspelling of."""
    by_lower = {name.lower(): name for name in known}
    matches = difflib.get_close_matches(word[:200].lower().replace("-", "_"), by_lower, n=1, cutoff=0.75)
    return by_lower[matches[0]] if matches else None


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """The likely fix for an unknown name."""
    names = list(known)
    if match := closest(word, names):
        return f"did you mean '{match}'?"
    return otherwise or f"choose from {', '.join(names)}"
