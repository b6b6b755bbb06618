"""`max_num_seqs: auto` for a decoder, on the pretend device's modelled times."""

import pytest
import torch

from benchmarks.pretend import pretend_cuda
from legato.contract.settings import StageSettings
from legato.nn.decoder_steps import size_steps

GPU = torch.device("cuda", 0)
ROW_BYTES = 1 << 20


def sized(device, rows, auto, free_bytes=1 << 40, passes=1):
    def step_of(rows):
        def step():
            few, signal = torch.zeros(1, device=device), torch.empty(rows, ROW_BYTES // 4, device=device)
            for _ in range(100):
                few.add_(1)
            for _ in range(passes):
                signal.zero_()

        return step

    settings = StageSettings("any", "any", max_num_seqs=rows, auto_max_num_seqs=auto)
    return size_steps(step_of, settings, device, free_bytes=free_bytes, row_bytes=0)


@pytest.mark.parametrize(("rows", "auto", "chosen"), [(512, True, 8), (4, True, 4), (50, False, 50)])
def test_a_cpu_is_not_measured(rows, auto, chosen):
    assert sized(torch.device("cpu"), rows, auto).rows == chosen


def test_a_file_s_own_number_is_kept_and_its_memory_is_set_aside():
    with pretend_cuda():
        step = sized(GPU, 5, auto=False)
    assert step.rows == 5
    assert 5 * ROW_BYTES < step.working_bytes < 20 * ROW_BYTES


def test_cheap_rows_grow_to_the_ceiling_or_to_what_memory_holds():
    with pretend_cuda():
        assert sized(GPU, 48, auto=True).rows == 48
        cramped = sized(GPU, 48, auto=True, free_bytes=60 * ROW_BYTES)
    assert 8 < cramped.rows < 48
    assert cramped.working_bytes <= 61 * ROW_BYTES
