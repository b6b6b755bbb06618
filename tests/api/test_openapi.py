"""GET /openapi.json, held to the routes and to what they answer."""

import json
import subprocess

import jsonschema
import pytest
from starlette.routing import Route

from legato.deploy import load_plan
from legato.transport.launch import GatewayLaunch
from legato_gateway.api.app import create_app
from legato_gateway.api.openapi.document import openapi_document
from legato_gateway.fleet.fleet import Fleet
from legato_gateway.gateway import Gateway
from tests.support.api import http_client
from tests.support.deployments import serve_pipeline, voice_clip
from tests.support.programs import CLIENTS_PYTHON

KEY = "the-key"
CHECKS = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"


def operations(document):
    return {
        (method.upper(), path): item[method] for path, item in document["paths"].items() for method in item
    }


def test_the_document_has_every_http_route_and_no_other(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    plan = load_plan("piper")
    app = create_app(Gateway(plan, Fleet(plan, (), (), None)), GatewayLaunch())
    routes = [route for route in app.routes if isinstance(route, Route)]
    served = {(method, route.path_format) for route in routes for method in route.methods - {"HEAD"}}
    assert operations(openapi_document()).keys() == served


def closed(schema):
    """The document lets replies gain fields. Here a field that it does not name is a fault."""
    if isinstance(schema, list):
        return list(map(closed, schema))
    if not isinstance(schema, dict):
        return schema
    inner = {key: closed(value) for key, value in schema.items()}
    return inner | {"additionalProperties": False} if "properties" in schema else inner


def test_replies_that_random_input_would_not_reach_are_described(fake_server):
    described = operations(openapi_document())
    with http_client(fake_server) as client:

        def check(method, path, **request):
            response = client.request(method, path.format(name="Yaw", voice_id="Yaw"), **request)
            reply = described[method, path]["responses"][str(response.status_code)]
            if response.content:
                jsonschema.validate(response.json(), closed(reply["content"]["application/json"]["schema"]))

        for add, file, delete in [
            ("/v1/audio/voices", "audio_sample", "/v1/audio/voices/{name}"),
            ("/voices/clone", "clip", "/voices/{name}"),
            ("/v1/voices/add", "files", "/v1/voices/{voice_id}"),
        ]:
            check("POST", add, data={"name": "Yaw", "consent": "yes"}, files={file: voice_clip(4)})
            check("POST", "/v1/text-to-speech/{voice_id}/with-timestamps", json={"text": "Hi."})
            check("DELETE", delete)
        items = [{"input": "Hi <style>", "word_timestamps": True}, {}]
        check("POST", "/v1/audio/speech/batch", json={"items": items})
        check("GET", "/v1/models", headers={"xi-api-key": "any"})


@pytest.mark.clients
def test_schemathesis_finds_no_failure_and_no_reply_that_is_not_described(tmp_path):
    with serve_pipeline("fake", "--api-key", KEY) as server, http_client(server, KEY) as client:
        document = client.get("/openapi.json").json()
        assert client.post("/voices/clone", data={"name": "Ama"}, files={"clip": voice_clip(1)}).is_success
        code = client.get("/openwebui/base-path").json()["base_path"].split("/")[2]
        # Random names would find only 404s, so these are tried too.
        known = {"name": "plain", "voice_id": "plain", "code": code}
        for (method, path), operation in operations(document).items():
            operation["responses"] = closed(operation["responses"])
            for parameter in operation["parameters"]:
                if parameter["in"] == "path":
                    name = "tts-1" if "models/" in path else known[parameter["name"]]
                    others = [] if method == "POST" else [parameter["schema"]]
                    parameter["schema"] = {"anyOf": [{"const": name}, *others]}
        (tmp_path / "openapi.json").write_text(json.dumps(document))
        command = [CLIENTS_PYTHON.with_name("schemathesis"), "run", "openapi.json", "--url", server.http_url]
        command += ["--header", f"Authorization: Bearer {KEY}", "--checks", CHECKS, "--seed", "1"]
        command += ["--phases", "coverage,fuzzing", "--max-examples", "15", "--generation-database", "none"]
        command += ["--suppress-health-check", "all"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        print(done.stdout[-12_000:], done.stderr[-3000:])
        assert done.returncode == 0
        assert f"Tested: {len(operations(document))}" in done.stdout
        assert "Traceback" not in server.log
