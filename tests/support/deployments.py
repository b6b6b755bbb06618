"""Deploy files and servers for tests: the fake model's, and any pipeline's on a tiny checkpoint."""

import contextlib
import os
import socket
import tempfile
from pathlib import Path

import numpy as np
import yaml

from tests.support.servers import ROOT, free_port, scrape, serve
from tests.support.sound import wav_file

_PATHS = [str(ROOT / "tests/support/fake_site"), str(ROOT), os.environ.get("PYTHONPATH")]
FAKE_ENV = {"PYTHONPATH": os.pathsep.join(filter(None, _PATHS))}


def deploy_file(folder, pipeline, *, chunks=None, options=None, stage=None, **keys):
    """`chunks` are the connector's extras, `stage` is keys for both stages, and `keys` go at the top."""
    document = {
        "pipeline": pipeline,
        "first_audio_budget_s": 120,  # on a busy machine, wait rather than be refused
        "connectors": {"link": {"name": "SharedMemoryConnector", "extra": chunks or {}}},
        "stages": [
            {"stage_id": 0, "output_connectors": {"to_stage_1": "link"}, **(stage or {})},
            {"stage_id": 1, "input_connectors": {"from_stage_0": "link"}, **(stage or {})},
        ],
        **keys,
    }
    if options:
        document["stages"][0]["hf_overrides"] = options
    path = Path(folder) / "deploy.yaml"
    path.write_text(yaml.safe_dump(document))
    return path


@contextlib.contextmanager
def serve_pipeline(pipeline, *flags, **keys):
    """The server also gets `stage_metrics(n)`, for its replicas in order, talkers first.

    Their ports begin at its `metrics_port`.
    """
    port = _free_ports(4)
    with (
        tempfile.TemporaryDirectory() as folder,
        serve(deploy_file(folder, pipeline, **keys), "--metrics-port", port, *flags, env=FAKE_ENV) as server,
    ):
        server.metrics_port = port
        server.stage_metrics = lambda number: scrape(f"http://127.0.0.1:{port + number}/metrics")
        yield server


def _free_ports(count):
    """The first of several in a row, below the range from which the kernel hands ports out."""
    while True:
        first = 10_000 + free_port() % 20_000
        with contextlib.suppress(OSError), contextlib.ExitStack() as stack:
            for port in range(first, first + count):
                stack.enter_context(socket.create_server(("127.0.0.1", port)))
            return first


def voice_clip(number, seconds=2.0, rate=24_000):
    """A wav file of a buzz whose pitch and length depend on `number`."""
    t = np.arange(int(seconds * rate) + 37 * number) / rate
    tone = sum(np.sin(2 * np.pi * (110 + 17 * number) * k * t) / k for k in range(1, 12))
    samples = 4000 * tone * np.sin((5 + number) * t) ** 2
    return wav_file(samples.astype("<i2").tobytes(), rate)


def agreement_db(pcm, reference):
    """Signal to difference, for two s16le clips of equal length. A difference of 1 is rounding."""
    ours, theirs = (np.frombuffer(clip, "<i2").astype(np.float64) for clip in (pcm, reference))
    assert len(ours) == len(theirs) > 0
    assert np.abs(theirs).max() > 30, "the reference is silence"
    error = np.square(np.maximum(np.abs(ours - theirs) - 1, 0)).sum()
    return np.inf if error == 0 else 10 * np.log10(np.square(theirs).sum() / error)
