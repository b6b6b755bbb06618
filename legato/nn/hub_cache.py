"""Looks into the Hugging Face cache, which keeps a folder for each commit and names files by their hash."""

import contextlib
import hashlib
import re
from pathlib import Path

from huggingface_hub import constants

ALWAYS_HASHED_BYTES = 128 << 20
"""Hashing this much takes about 0.1 s. A larger file is hashed once, and again if it has been written to."""


def cached_commits(repository: str) -> list[str]:
    """List the commits of which the cache holds files, the latest download first."""
    snapshots = (
        Path(constants.HF_HUB_CACHE).expanduser() / f"models--{repository.replace('/', '--')}/snapshots"
    )
    folders = sorted(
        snapshots.glob("*/"), key=lambda folder: (folder.stat().st_mtime, folder.name), reverse=True
    )
    return [folder.name for folder in folders]


def is_damaged(file: Path) -> bool:
    """`file` lies in a snapshot. One that was copied there has no hash, and passes."""
    expected = file.readlink().name if file.is_symlink() else ""
    if not re.fullmatch(r"[0-9a-f]{40}|[0-9a-f]{64}", expected):
        return False
    status = file.stat()
    state = f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
    record = Path(constants.HF_ASSETS_CACHE) / "legato" / "hashed" / expected
    is_large = status.st_size > ALWAYS_HASHED_BYTES
    with contextlib.suppress(OSError):
        if is_large and record.read_bytes() == state.encode():
            return False
    # Large files go by their SHA-256, and small ones by Git's id.
    digest = hashlib.sha256() if len(expected) == 64 else hashlib.sha1(b"blob %d\0" % status.st_size)
    with file.open("rb") as content:
        if hashlib.file_digest(content, lambda: digest).hexdigest() != expected:
            return True
    if is_large:
        with contextlib.suppress(OSError):  # a read-only cache is hashed at each start
            record.parent.mkdir(parents=True, exist_ok=True)
            record.write_text(state)
    return False
