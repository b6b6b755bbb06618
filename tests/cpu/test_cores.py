import os
import threading

import psutil
import pytest

from legato.cpu.cores import Cores, usable_cores


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({}, 6),
        ({"cpu.max": "max 100000\n"}, 6),
        ({"cpu.max": "250000 100000\n"}, 3),
        ({"cpu.max": "1200000 100000\n"}, 6),
        ({"cpu/cpu.cfs_quota_us": "50000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 1),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 6),
    ],
)
def test_affinity_and_quotas_limit_the_cores(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 16)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(6)), raising=False)
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert usable_cores(tmp_path) == expected


def test_rows_run_side_by_side_and_a_lone_row_gets_the_spare_cores():
    cores, both_running = Cores(4), threading.Barrier(2, timeout=60)

    def row(_):
        both_running.wait()
        threads = cores.for_one_row()
        both_running.wait()
        return threads

    assert cores.map(row, [0, 1]) == [2, 2]
    assert cores.map(lambda _: cores.for_one_row(), [0]) == [4]


def test_a_failure_on_any_thread_reaches_the_caller():
    cores, both_running = Cores(2), threading.Barrier(2, timeout=60)

    def row(_):
        both_running.wait()
        if threading.current_thread() is not threading.main_thread():
            raise ValueError("from the helper")

    with pytest.raises(ValueError, match="from the helper"):
        cores.map(row, [0, 1])
