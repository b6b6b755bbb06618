"""The benchmark of the host's share of first audio."""

import re

import pytest

from benchmarks.host.__main__ import Pass, host_seconds, main
from benchmarks.host.profiles import Profile


def test_only_gaps_between_the_passes_that_first_audio_needed_count():
    passes = [
        Pass("talker", -3, -1),  # of the last request
        Pass("prefill", 1, 3),
        Pass("vae", 2, 4),  # a lead-in, beside the talker
        Pass("talker", 3, 5),
        Pass("talker", 7, 9),
        Pass("talker", 9, 11),  # beyond the first chunk
        Pass("vae", 13, 14),
        Pass("vae", 21, 23),  # the next chunk
    ]
    gaps = host_seconds(Profile({}, first_frames=2, token=0), 0, passes, 22)
    assert gaps == {"before prefill": 1, "before talker": 2, "before vae": 4, "to the client": 8}
    with pytest.raises(SystemExit, match="after 3 steps"):
        host_seconds(Profile({}, first_frames=4, token=0), 0, passes, 22)


@pytest.mark.slow
@pytest.mark.torch
def test_every_pass_of_a_real_request_is_waited_for(capsys):
    assert main(["cosyvoice3", "--requests", "2"]) == 0
    parts = re.findall(r"before (\w+) \d", capsys.readouterr().out)
    assert parts == ["prefill", "talker", "flow", "hift"]
