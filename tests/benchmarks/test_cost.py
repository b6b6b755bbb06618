"""The cost model, on a full-size pipeline."""

import json

import pytest

from benchmarks.cost.__main__ import main
from benchmarks.host.profiles import PROFILES


@pytest.mark.slow
def test_a_full_size_model_is_counted(capsys):
    few_rows = {"0": {"max_num_seqs": 48}, "1": {"max_num_seqs": 8}}
    main(["cosyvoice3", "--json", "--stage-overrides", json.dumps(few_rows)])
    summary = json.loads(capsys.readouterr().out)
    assert summary["faults"] == []
    assert all(stage["peak_gb"] <= 1.01 * stage["share_gb"] for stage in summary["stages"].values())

    # A step of one row reads each of Qwen2-0.5B's matrices once, and multiplies by it once.
    weights = 24 * 896 * (1152 + 896 + 3 * 4864)
    step = summary["passes"]["talker@1"]
    assert step["gb"] == pytest.approx(2 * weights / 1e9, rel=0.1)
    assert step["gflop"] == pytest.approx(2 * weights / 1e9, rel=0.15)
    assert summary["passes"]["flow@8"]["gflop"] > 1000
    ms = {name: summary["passes"][f"{name}@1"]["ms"] for name in ("talker", "flow", "hift", "first frame")}
    ms["prefill"] = ms.pop("first frame") - ms["talker"]
    assert PROFILES["cosyvoice3"].ms == pytest.approx(ms, rel=0.1), "the host's benchmark has old figures"
    assert summary["stages"]["talker"]["first_audio_round_trips"] == 1
    streams = summary["streams_by_talker_rows"]
    assert 0 < streams["1"] < streams["4"] <= streams["48"]
