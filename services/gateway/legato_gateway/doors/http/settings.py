"""What the operator decides about the HTTP door."""

import os
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class DoorSettings:
    api_keys: Sequence[str] = ()
    allowed_media_hosts: Sequence[str] = ()
    """Where reference audio may be fetched from: `host`, or `host:port` to allow one port alone."""
    allowed_media_dir: str | os.PathLike[str] | None = None
    """The folder that reference audio may be read from."""
