"""The cost model, and the figures from it that `legato check` quotes."""

import json

import pytest

from benchmarks.cost.__main__ import main
from benchmarks.stages import TALKER_ROWS
from legato.contract.settings import StageSettings
from legato.deploy.row_costs import explain_rows, modelled_streams


@pytest.mark.slow
def test_a_full_size_model_is_counted_and_check_quotes_it(capsys):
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
    for rows in (1, 4, 48):
        streams = summary["streams_by_talker_rows"][str(rows)]
        stale = "run `python -m benchmarks.cost.tables`"
        assert modelled_streams("cosyvoice3", rows) == pytest.approx(streams, rel=0.15), stale


@pytest.mark.parametrize("pipeline", TALKER_ROWS)
def test_check_says_what_a_files_own_rows_cost(pipeline):
    streams = [modelled_streams(pipeline, rows) for rows in (1, 2, 3, 4, 10_000)]
    assert 0 < streams[0] < streams[1] <= streams[2] <= streams[3] <= streams[4] == modelled_streams(pipeline)
    settings = StageSettings(pipeline, "", device="cuda:0", max_num_seqs=1)
    assert f"allows {streams[0]} streams, where `auto` allows {streams[4]}" in explain_rows(settings, True)
