"""`kokoro-onnx` with its default settings, in a process of its own so that its memory can be counted."""

import pickle
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

VOICE = "af_heart"


class KokoroPeer:
    """Speaks a reply a sentence at a time, as the servers that are built on the package do."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process, self.pid = process, process.pid

    def stream(self, text: str) -> Iterator[bytes]:
        """Mono s16le at 24 kHz."""
        for sentence in re.split(r"(?<=[.!?]) ", text):
            pickle.dump(sentence, self._process.stdin)
            self._process.stdin.flush()
            yield pickle.load(self._process.stdout)


@contextmanager
def kokoro_peer(folder: Path) -> Iterator[KokoroPeer]:
    command = [sys.executable, "-m", __name__, str(folder)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        peer = KokoroPeer(process)
        list(peer.stream("The first run is slower than the rest."))
        yield peer


def _serve(folder: Path) -> None:
    from kokoro_onnx import Kokoro

    with tempfile.NamedTemporaryFile(suffix=".npz") as voices:  # the package wants its voices in one archive
        np.savez(
            voices.name, **{VOICE: np.fromfile(folder / f"voices/{VOICE}.bin", "<f4").reshape(-1, 1, 256)}
        )
        model = Kokoro(str(folder / "onnx/model.onnx"), voices.name)
        while sys.stdin.buffer.peek(1):
            samples, _ = model.create(pickle.load(sys.stdin.buffer), VOICE)
            pickle.dump(np.rint(np.clip(samples, -1, 1) * 32767).astype("<i2").tobytes(), sys.stdout.buffer)
            sys.stdout.buffer.flush()


if __name__ == "__main__":
    _serve(Path(sys.argv[1]))
