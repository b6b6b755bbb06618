"""How much audio is made ahead of a client that reads at the speed of playback, at each door.

    python -m benchmarks.listeners [--seconds N]

A barge-in wastes that much. The model is the tests' fake, which costs nothing and so fills every buffer; the
audio is 24 kHz PCM, over loopback. Each client then saves a text as fast as it can.
"""

import argparse
import contextlib
import time

from tests.support.api import await_no_streams
from tests.support.deployments import serve_pipeline
from tests.support.listeners import BYTES_PER_S, LISTENERS

SENTENCE = "This sentence is one of very many that make up a very long speech. "


def most_ahead_s(server, listener, seconds: float) -> float:
    def made_s() -> float:
        return server.metrics()("legato_audio_seconds_total")

    before_s, began, read_s, most_s, look_at_s = made_s(), None, 0.0, 0.0, 1.0
    with contextlib.closing(listener(server, SENTENCE * 200)) as pieces:
        for pcm in pieces:
            began = began or time.monotonic()
            read_s += len(pcm) / BYTES_PER_S
            time.sleep(max(0.0, began + read_s - time.monotonic()))
            if read_s >= look_at_s:
                most_s, look_at_s = max(most_s, made_s() - before_s - read_s), read_s + 1
            if read_s >= seconds:
                break
    await_no_streams(server)
    return most_s


def saving_speed(server, listener) -> float:
    began = time.monotonic()
    return sum(map(len, listener(server, SENTENCE * 40))) / BYTES_PER_S / (time.monotonic() - began)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seconds", type=float, default=20, help="how long each client listens")
    seconds = parser.parse_args().seconds
    with serve_pipeline("fake", "--wyoming-port", 0) as server:
        print(f"{'':26}{'most ahead, s':>14}{'saves at':>12}")
        for name, listener in LISTENERS.items():
            ahead = "" if name == "as_a_whole_file" else f"{most_ahead_s(server, listener, seconds):.0f}"
            print(f"{name:26}{ahead:>14}{saving_speed(server, listener):11.0f}x", flush=True)


if __name__ == "__main__":
    main()
