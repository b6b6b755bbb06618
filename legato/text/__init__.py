"""Turns text, as people and language models write it, into segments that a talker can speak.

The client's characters (`source`) lose their `markup` and become `plain` text, which is cut at `boundaries`.
Each stretch is read to `tokens` and put into `wording`, and the `packer` makes segments of the pieces. Every
step keeps the place in the source that a thing came from.
"""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from legato.text.reader import Reader

__all__ = ["Reader"]


def __getattr__(name: str) -> object:
    """The reader's patterns are slow to compile, and a stage needs only `language`."""
    if name != "Reader":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from legato.text.reader import Reader

    return Reader
