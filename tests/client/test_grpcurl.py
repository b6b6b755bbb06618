import base64
import json
import subprocess

from tests.support.programs import require


def grpcurl(server, *arguments, request=None):
    data = ["-d", json.dumps(request)] if request else []
    return subprocess.check_output(
        [require("grpcurl"), "-plaintext", *data, server.grpc_address, *arguments], text=True
    )


def test_grpcurl_lists_and_calls_the_service(piper_server):
    assert {"legato.v1.Speech", "grpc.health.v1.Health"} <= set(grpcurl(piper_server, "list").split())
    assert json.loads(grpcurl(piper_server, "grpc.health.v1.Health/Check")) == {"status": "SERVING"}
    output = grpcurl(piper_server, "legato.v1.Speech/Synthesize", request={"text": "Hello."})
    *audio, last = json.loads("[" + output.replace("}\n{", "},{") + "]")
    assert last["finished"]["outcome"] == "OUTCOME_COMPLETE"
    assert (
        sum(len(base64.b64decode(m["audio"]["data"])) for m in audio)
        == 2 * int(last["finished"]["samples"])
        > 0
    )
