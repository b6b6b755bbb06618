"""Holds an op's Triton form to account without a GPU: interpreted for its values, compiled for its fit."""

import re
import subprocess
import tempfile
from contextlib import contextmanager
from copy import deepcopy
from unittest.mock import patch

import numpy as np
import pytest
import torch
import triton
from torch.utils._python_dispatch import TorchDispatchMode
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource, make_backend
from triton.runtime.interpreter import interpreter_builder
from triton.runtime.jit import create_function_from_signature

from legato.nn.kernels.choice import disagreement
from legato.nn.kernels.launch import GPU_ELEMENTS, LAUNCH, Launch
from legato.nn.kernels.op import Draw

CPU, META = torch.device("cpu"), torch.device("meta")
# The interpreter's bfloat16 arithmetic is wrong, so half precision is interpreted as float16.
TOLERANCES = {torch.float32: 1e-5, torch.float16: 3e-3}
SHARED_BYTES = {80: 99 << 10, 90: 227 << 10}  # sm_86 and sm_89, which run sm_80's code, have the least

_compiled = set()


class Launches(TorchDispatchMode):
    """Notes every Triton launch in its block."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op is LAUNCH:
            self.seen.append(Launch.of(*args))
        return op(*args, **(kwargs or {}))


@patch("legato.nn.kernels.launch._INTERPRETED_ELEMENTS", GPU_ELEMENTS)
@torch.inference_mode()
def check_values(op, arguments, reference=None, *, keys=None, tolerances=TOLERANCES):
    """Both forms match a float64 reference, and the Triton form moves the bytes that it declares.

    `arguments(draw)` makes the op's arguments. `reference` is by default the PyTorch form. `keys` is the mean
    number of cached keys that the rows see.
    """
    exact = arguments(Draw(CPU, torch.float64))
    wanted = (reference or deepcopy(op).double().torch_form)(*exact)
    for dtype, tolerance in tolerances.items():
        cast = deepcopy(op).to(dtype)
        given = arguments(Draw(CPU, dtype))
        with Launches() as launches, _traffic() as moved:
            got = cast.triton_form(*given)
        assert disagreement((got, given), (wanted, exact)) <= tolerance, f"Triton, in {dtype}"
        declared = [launch.cost.at(keys).bytes for launch in launches.seen]
        assert declared and declared == pytest.approx(moved, rel=0.05), "declared and interpreted traffic"
    given = arguments(Draw(CPU, torch.float32))
    got = deepcopy(op).float().torch_form(*given)
    assert disagreement((got, given), (wanted, exact)) <= tolerances[torch.float32], "PyTorch"


@torch.inference_mode()
def check_compiles(op, arguments=None, dtype=torch.bfloat16):
    """`check_launches` for `arguments(draw)`, or else for the op's own examples."""
    draw = Draw(META, dtype)
    op = deepcopy(op).to(META, dtype)
    with Launches() as launches:
        for example in [arguments(draw)] if arguments else op.examples(draw):
            op.triton_form(*example)
    check_launches(launches.seen)


def check_launches(launches):
    """Each launch compiles for sm_80 and sm_90 and fits in shared memory, with no spill on sm_90."""
    assert launches
    for launch in {_variant(launch): launch for launch in launches}.values():
        for architecture, shared_bytes in SHARED_BYTES.items():
            target = GPUTarget("cuda", architecture, 32)
            source, options = _specialised(launch, target)
            key = (source.hash(), options.hash())
            if key in _compiled:
                continue
            kernel = triton.compile(source, target=target, options=options.__dict__)
            assert kernel.metadata.shared <= shared_bytes, f"{launch.kernel} on sm_{architecture}"
            if architecture == 90:
                usage = resources(kernel)
                assert usage["STACK"] == usage["LOCAL"] == 0, f"{launch.kernel} spills: {usage}"
            _compiled.add(key)


def _variant(launch):
    return launch.kernel, *(
        (value.dtype, value.data_ptr() % 16) if isinstance(value, torch.Tensor) else value
        for value in launch.arguments.values()
    )


def resources(kernel):
    with tempfile.NamedTemporaryFile(suffix=".cubin") as cubin:
        cubin.write(kernel.asm["cubin"])
        cubin.flush()
        command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", cubin.name]
        report = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return {name: int(count) for name, count in re.findall(r"(REG|STACK|LOCAL):(\d+)", report)}


def _specialised(launch, target):
    """What Triton's run time would compile. A meta tensor's address is its offset, so alignment is true."""
    function, backend = launch.function, make_backend(target)
    bind = create_function_from_signature(function.signature, function.params, backend)
    arguments = dict(launch.arguments)
    options, signature, constants, attributes = function._pack_args(backend, arguments, *bind(**arguments))
    return ASTSource(function, signature, constants, attributes), options


@contextmanager
def _traffic():
    """Gives, for each launch, the bytes at distinct addresses that it read, plus those that it wrote."""
    launches, moved = [], []

    def counted(method, mask_at):
        def access(pointers, *rest, **named):
            size = max(1, pointers.get_element_ty().primitive_bitwidth // 8)
            addresses, mask = np.broadcast_arrays(pointers.data, rest[mask_at].data)
            launches[-1].setdefault((mask_at, size), []).append(addresses[mask.astype(bool)])
            return method(pointers, *rest, **named)

        return access

    def start(*grid, set_grid=interpreter_builder.set_grid_dim):
        launches.append({})
        set_grid(*grid)

    with patch.multiple(
        interpreter_builder,
        set_grid_dim=start,
        create_masked_load=counted(interpreter_builder.create_masked_load, 0),
        create_masked_store=counted(interpreter_builder.create_masked_store, 1),
    ):
        yield moved
    for accesses in launches:
        moved.append(sum(size * len(np.unique(np.concatenate(at))) for (_, size), at in accesses.items()))
