"""`kernels: auto` keeps only what works, and the harness notices a kernel that does not."""

from dataclasses import replace
from unittest.mock import patch

import pytest
import torch
from torch import nn

from legato.errors import ConfigurationError
from legato.nn.kernels import choice, swiglu
from legato.nn.kernels.choice import choose_kernels, trial
from legato.nn.kernels.launch import launch
from legato.nn.kernels.swiglu import SiluGate
from tests.support.kernels import CPU, META, Launches, check_compiles, check_values

pytestmark = pytest.mark.kernels


class Wrong(SiluGate):
    def triton_form(self, gate_up):
        return super().triton_form(gate_up) * 1.01


class Overflowing(SiluGate):
    def triton_form(self, gate_up):
        return super().triton_form(gate_up).index_fill_(1, torch.tensor([3]), torch.nan)


class Scribbling(SiluGate):
    def triton_form(self, gate_up):
        gated = super().triton_form(gate_up)
        gate_up[0, 0] += 1
        return gated


class Broken(SiluGate):
    def triton_form(self, gate_up):
        raise RuntimeError("Failed to find C compiler")


def timer(triton_s):
    return lambda form, device: triton_s if form.func.__name__ == "triton_form" else 1.0


@pytest.mark.parametrize(
    ("op", "triton_s", "fault"),
    [
        (Wrong, 0.5, "disagrees"),
        (Overflowing, 0.5, "disagrees"),
        (Scribbling, 0.5, "disagrees"),
        (Broken, 0.5, "C compiler"),
        (SiluGate, 1.5, "1.50 times as long"),
    ],
)
def test_a_trial_names_the_fault(op, triton_s, fault):
    assert fault in trial(op(8), CPU, torch.float32, timer(triton_s))


def test_a_right_and_faster_kernel_passes_its_trial():
    assert trial(SiluGate(8), CPU, torch.float32, timer(0.5)) is None


def test_auto_logs_and_drops_only_the_kernel_that_fails(caplog):
    ops = nn.ModuleList([SiluGate(8), Wrong(8), Wrong(8), SiluGate(16)])
    with patch.object(choice, "trial", lambda op, device, dtype: trial(op, CPU, dtype, timer(0.5))):
        choose_kernels("auto", torch.device("cuda"), torch.float32, ops)
    assert [op.uses_triton for op in ops] == [True, False, False, True]
    assert caplog.text.count("Wrong(8) runs in PyTorch") == 1


@pytest.mark.parametrize(
    ("mode", "device", "launched"),
    [("auto", CPU, 0), ("triton", CPU, 1), ("auto", META, 1), ("torch", META, 0)],
)
def test_the_mode_selects_the_form(mode, device, launched):
    op = SiluGate(8)
    choose_kernels(mode, device, torch.float32, op)
    with Launches() as launches:
        op(torch.ones(2, 16, device=device))
    assert len(launches.seen) == launched


def test_triton_without_the_package_is_a_clear_error():
    with (
        patch.object(choice, "find_spec", lambda name: None),
        pytest.raises(ConfigurationError, match="install"),
    ):
        choose_kernels("triton", CPU, torch.float32, SiluGate(8))


def test_the_harness_catches_understated_traffic():
    def understated(kernel, grid, cost, **arguments):
        launch(kernel, grid, replace(cost, bytes=cost.bytes * 2 // 3), **arguments)

    with patch.object(swiglu, "launch", understated), pytest.raises(AssertionError, match="traffic"):
        check_values(SiluGate(8), lambda draw: (draw(3, 16),))


def test_the_harness_catches_a_spill():
    from legato.nn.kernels import norm

    def cramped(*how, **arguments):
        launch(*how, **{**arguments, "num_warps": 1})

    with patch.object(norm, "launch", cramped), pytest.raises(AssertionError, match="spills"):
        check_compiles(norm.AddNorm(8192, 1e-6, centred=True))
