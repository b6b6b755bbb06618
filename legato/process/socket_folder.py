"""A private folder for the stages' Unix sockets: no ports to find, and no other user can reach a stage."""

import contextlib
import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

_PREFIX = "legato-"
_LOCK = "in-use"
_LONGEST_PARENT = 60  # a socket's whole path has about 100 bytes


@contextlib.contextmanager
def socket_folder() -> Iterator[Path]:
    parent = Path(tempfile.gettempdir() if len(tempfile.gettempdir()) <= _LONGEST_PARENT else "/tmp")
    _remove_abandoned(parent)
    with (
        tempfile.TemporaryDirectory(prefix=_PREFIX, dir=parent, ignore_cleanup_errors=True) as folder,
        Path(folder, "new").open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        Path(lock.name).rename(Path(folder, _LOCK))  # so that it is never seen unlocked
        yield Path(folder)


def _remove_abandoned(parent: Path) -> None:
    """Those of servers whose every process was killed at once."""
    for path in parent.glob(f"{_PREFIX}*/{_LOCK}"):
        with contextlib.suppress(OSError), path.open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(path.parent)
