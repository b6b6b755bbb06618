import threading

import pytest

from legato.cpu.cores import Cores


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
