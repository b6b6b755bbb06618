"""Makes calls with the Python clients on behalf of test_stock_clients.py, so that each is imported only once.

A line of input is a call in JSON: `module`, `function` and its arguments. The line that answers it has
`result` or `error`, and `seconds`. driver.mjs does the same for Node.
"""

import asyncio
import base64
import inspect
import json
import os
import sys
import time
import traceback
from importlib import import_module


async def main(answers):
    while line := await asyncio.to_thread(sys.stdin.readline):
        call = json.loads(line)
        function = getattr(import_module(call.pop("module")), call.pop("function"))
        began = time.monotonic()
        try:
            is_async = inspect.iscoroutinefunction(function)
            answer = {"result": await (function(**call) if is_async else asyncio.to_thread(function, **call))}
        except Exception as error:
            traceback.print_exc()
            answer = {"error": f"{type(error).__name__}: {error}"}
        answer["seconds"] = time.monotonic() - began
        print(
            json.dumps(answer, default=lambda data: base64.b64encode(data).decode()), file=answers, flush=True
        )


answers = os.fdopen(os.dup(1), "w")
os.dup2(2, 1)  # what the clients print
asyncio.run(main(answers))
