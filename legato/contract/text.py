"""What a model wants of its text. The reader provides it, so that no service need name a model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TextNeeds:
    ipa: bool = False
    """The model speaks `[[ipa]]`."""
