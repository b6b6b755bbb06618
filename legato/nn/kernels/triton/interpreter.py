"""Runs a kernel on CPU tensors, in Triton's interpreter.

`TRITON_INTERPRET` would have to be set before anything imports Triton, as PyTorch may, and would then hold
for the whole process. All that it changes is how one kernel function calls another, so that is done here.
"""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from typing import Any
from unittest.mock import patch

import numpy as np
import triton.language as tl
from triton.runtime import interpreter
from triton.runtime.jit import JITFunction

_ONE_AT_A_TIME = threading.Lock()  # the interpreter's state is global

# Its checks for integer overflow take over a quarter of its time, and it then ignores their results.
_builder = interpreter.interpreter_builder
_builder.options = replace(_builder.options, sanitize_overflow=False)


@cache
def _interpreted(function: Any) -> Any:
    return interpreter.InterpretedFunction(function)


def _call(callee: Any, *arguments: Any, **named: Any) -> Any:
    return _interpreted(callee.fn).rewrite()(*arguments, **named)


def interpret(kernel: Any, grid: tuple[int, ...], arguments: Mapping[str, Any]) -> None:
    # Masked lanes may overflow or divide by zero, as they do silently on a GPU.
    with _ONE_AT_A_TIME, patch.object(JITFunction, "__call__", _call), np.errstate(all="ignore"):
        standard_library = interpreter._patch_lang(tl.sum.fn)
        try:
            _interpreted(kernel.fn)[grid](**arguments)
        finally:
            standard_library.restore()
