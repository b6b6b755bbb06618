"""Files that are too long to hold in memory."""

import contextlib
import logging
import tempfile
from collections.abc import Iterator
from typing import IO

from legato.errors import UnavailableError

logger = logging.getLogger(__name__)

_SPOOL_BYTES = 4 << 20


@contextlib.contextmanager
def scratch_file() -> Iterator[IO[bytes]]:
    """In memory while it is small. The longest text makes hundreds of megabytes."""
    file = tempfile.SpooledTemporaryFile(_SPOOL_BYTES)  # noqa: SIM115
    try:
        yield file
    finally:
        with contextlib.suppress(OSError):  # closing tries a failed write again
            file.close()


@contextlib.contextmanager
def needing_room(advice: str) -> Iterator[None]:
    """Names the cause when the temporary folder is full, or cannot be written."""
    try:
        yield
    except OSError as error:
        logger.error("cannot write in the temporary folder; free it, or set TMPDIR: %s", error)
        raise UnavailableError(
            f"the server cannot write in its temporary folder ({error.strerror}): {advice}"
        ) from None
