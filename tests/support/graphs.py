"""CUDA graphs, imitated on the CPU, so that code meant for capture is held to a graph's rules without a GPU.

A recording is the list of operations that one call made, bound to the tensors that it made them on. Like a
real graph, it refuses to read a value, freezes every Python number, and keeps using a tensor that has moved.
"""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from legato.nn import graphs

_NEEDS_THE_HOST = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


class _Tape(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.steps = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if op is torch.ops.aten.index.Tensor:
            refused = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            refused = bool(_NEEDS_THE_HOST & set(op.tags)) or "lift_fresh" in str(op)
        if refused or str(op) in ("aten.item.default", "aten.is_nonzero.default"):
            raise RuntimeError(f"{op} cannot be captured in a CUDA graph")
        result = op(*args, **kwargs)
        self.steps.append((op, args, kwargs, result))
        return result

    def replay(self, output):
        fresh = {}

        def current(value):  # an operation's arguments nest one deep, and pytree would double a replay's time
            return [*map(current, value)] if type(value) is list else fresh.get(id(value), value)

        for op, args, kwargs, result in self.steps:
            made = op(*map(current, args), **{name: current(value) for name, value in kwargs.items()})
            if isinstance(result, torch.Tensor):
                fresh[id(result)] = made
            elif isinstance(result, list | tuple):
                fresh.update(zip(map(id, result), made, strict=True))
        for tensor in tree_leaves(output):
            if isinstance(tensor, torch.Tensor) and current(tensor) is not tensor:
                tensor.copy_(current(tensor))


class TapeRecorder:
    def record(self, function, inputs):
        with _Tape() as tape:
            output = function(*inputs)
        return output, graphs.Recording(inputs, lambda: tape.replay(output), output)


@contextmanager
def imitated_graphs():
    """Within the block, every `Graphed` records and replays, so its callers pad as they do on a GPU."""
    with patch.object(graphs, "recorder_for", lambda device: TapeRecorder()):
        yield
