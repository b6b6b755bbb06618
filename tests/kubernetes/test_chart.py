"""The Helm chart: linted, rendered, and validated against Kubernetes' schemas. No cluster is involved."""

import functools
import re
import subprocess
from pathlib import Path

import kubernetes_validate
import pytest
import yaml

from legato.version import VERSION
from tests.support.programs import ROOT, require

CHART = ROOT / "deploy/kubernetes"
OLDEST, NEWEST = "1.27", "1.34"
DEPLOY_FILE = "pipeline: ming_tts_moe  # café\nmodel: ${oc.env:MODEL,a/b}\n"
EVERYTHING = {
    "deployFile": DEPLOY_FILE,
    "model": "owner/name",
    "images": {"prefix": "registry.example/tts/", "pullSecrets": [{"name": "pull"}]},
    "secrets": {"stageToken": "token", "apiKey": "key", "tls": "certificate", "hubToken": "hub"},
    "service": {"annotations": {"a": "b"}},
    "voices": {"accessMode": "ReadWriteMany", "storageClass": "nfs"},
    "models": {"existingClaim": "models"},
    "gateway": {"autoscaling": {"enabled": True}, "env": [{"name": "LEGATO_LOG_LEVEL", "value": "debug"}]},
    "talker": {
        "gpus": 2,
        "tag": "vllm",
        "runtimeClassName": "nvidia",
        "autoscaling": {"enabled": True},
        "nodeSelector": {"gpu": "large"},
        "tolerations": [{"key": "nvidia.com/gpu", "operator": "Exists"}],
        "podAnnotations": {"a": "b"},
    },
    "code2wav": {"gpus": 1, "autoscaling": {"enabled": True}},
    "furtherModels": {"quick": {}, "Studio_2": {"talker": {"gpus": 1, "autoscaling": {"enabled": True}}}},
}
PROFILES = {"defaults": {}, "everything": EVERYTHING}


@functools.cache
def run_helm(arguments, values):
    command = [require("helm"), *arguments, str(CHART), "--kube-version", NEWEST, "--values", "-"]
    return subprocess.run(command, input=values, capture_output=True, text=True)


def helm(*arguments, values):
    return run_helm(arguments, yaml.safe_dump(values))


def render(values):
    result = helm("template", "tts", values=values)
    assert result.returncode == 0, result.stderr
    objects = filter(None, yaml.load_all(result.stdout, getattr(yaml, "CSafeLoader", yaml.SafeLoader)))
    return {
        (item["kind"], item["metadata"]["labels"]["app.kubernetes.io/component"]): item for item in objects
    }


def container(objects, component):
    return objects["Deployment", component]["spec"]["template"]["spec"]["containers"][0]


def environment(objects, component):
    variables = container(objects, component)["env"]
    return {variable["name"]: variable.get("value") or variable["valueFrom"] for variable in variables}


@pytest.mark.parametrize("profile", PROFILES)
def test_lint(profile):
    result = helm("lint", "--strict", values=PROFILES[profile])
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize(("profile", "kubernetes"), [("defaults", NEWEST), ("everything", OLDEST)])
def test_objects_match_the_schemas(profile, kubernetes):
    for item in render(PROFILES[profile]).values():
        kubernetes_validate.validate(item, kubernetes, strict=True)


def test_the_schemas_would_catch_a_misspelt_field():
    objects = render({})
    container(objects, "talker")["readynessProbe"] = {}
    with pytest.raises(kubernetes_validate.ValidationError):
        kubernetes_validate.validate(objects["Deployment", "talker"], NEWEST, strict=True)


@pytest.mark.parametrize("stage", ["talker", "code2wav"])
def test_the_gateway_finds_blank_replicas_on_the_images_port(stage):
    objects = render({})
    service, pod = objects["Service", stage], objects["Deployment", stage]["spec"]["template"]
    port = re.search(r"LEGATO_PORT=(\d+)", (ROOT / "services" / stage / "Dockerfile").read_text())[1]
    assert (
        environment(objects, "gateway")[f"LEGATO_{stage.upper()}"] == f"{service['metadata']['name']}:{port}"
    )
    assert container(objects, stage)["readinessProbe"]["grpc"]["port"] == int(port)
    assert (service["spec"]["clusterIP"], service["spec"]["publishNotReadyAddresses"]) == ("None", True)
    assert service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
    token = environment(objects, stage)["LEGATO_STAGE_TOKEN"]
    assert token == environment(objects, "gateway")["LEGATO_STAGE_TOKEN"]
    assert token["secretKeyRef"]["name"] == objects["Secret", "stage-token"]["metadata"]["name"]


def test_gpus_autoscaling_and_the_deploy_file():
    objects = render(EVERYTHING)
    assert container(objects, "talker")["resources"]["limits"] == {"nvidia.com/gpu": 2}
    assert container(objects, "talker")["image"] == "registry.example/tts/legato-talker:vllm"
    assert environment(objects, "talker")["LEGATO_DEVICE"] == "cuda:0,1"
    assert environment(objects, "code2wav")["LEGATO_DEVICE"] == "cuda:0"
    assert environment(render({}), "talker")["LEGATO_DEVICE"] == "cpu"
    assert "replicas" not in objects["Deployment", "talker"]["spec"]
    pods = [objects["Deployment", stage]["spec"]["template"]["spec"] for stage in ("talker", "code2wav")]
    assert [pod.get("runtimeClassName") for pod in pods] == ["nvidia", None]
    metric = objects["HorizontalPodAutoscaler", "talker"]["spec"]["metrics"][0]["pods"]["metric"]["name"]
    assert f'"{metric}"' in (ROOT / "legato/stage/metrics.py").read_text()
    file_name = Path(environment(objects, "gateway")["LEGATO_DEPLOY"]).name
    assert objects["ConfigMap", "deploy"]["data"] == {file_name: DEPLOY_FILE}


def test_several_gateways_need_a_shared_volume():
    assert "voices.accessMode=ReadWriteMany" in helm("template", values={"gateway": {"replicas": 2}}).stderr


def test_default_image_tag_is_the_packages_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["version"] == chart["appVersion"] == VERSION


@pytest.mark.parametrize(
    ("component", "values", "strategy"),
    [
        ("gateway", {}, "Recreate"),
        ("gateway", {"voices": {"existingClaim": "v"}}, "Recreate"),
        ("gateway", {"voices": {"existingClaim": "v"}, "gateway": {"replicas": 2}}, "RollingUpdate"),
        ("gateway", {"voices": {"accessMode": "ReadWriteMany"}}, "RollingUpdate"),
        ("talker", {}, "RollingUpdate"),
        ("talker", {"models": {"existingClaim": "m"}}, "Recreate"),
        ("talker", {"models": {"existingClaim": "m"}, "talker": {"replicas": 2}}, "RollingUpdate"),
        ("code2wav", {"models": {"existingClaim": "m", "accessMode": "ReadWriteMany"}}, "RollingUpdate"),
    ],
)
def test_pods_roll_only_where_their_claim_can_be_shared(component, values, strategy):
    assert render(values)["Deployment", component]["spec"]["strategy"]["type"] == strategy


@pytest.mark.parametrize("stage", ["talker", "code2wav"])
@pytest.mark.parametrize("change", [{"model": "en_US-john-medium"}, {"images": {"tag": "next"}}])
def test_in_an_upgrade_each_gateway_finds_only_the_stages_of_its_own_file_and_release(stage, change):
    old, new = render({}), render(change)
    variable = f"LEGATO_{stage.upper()}"
    assert environment(old, "gateway")[variable] != environment(new, "gateway")[variable]
    old_labels = old["Deployment", stage]["spec"]["template"]["metadata"]["labels"]
    assert not new["Service", stage]["spec"]["selector"].items() <= old_labels.items()
    # A Deployment's selector cannot be changed.
    assert old["Deployment", stage]["spec"]["selector"] == new["Deployment", stage]["spec"]["selector"]


def test_names_fit_a_dns_label():
    rendered = helm("template", "x" * 53, values={}).stdout
    assert max(len(item["metadata"]["name"]) for item in yaml.safe_load_all(rendered) if item) <= 63


def test_each_further_model_has_stages_of_its_own_that_the_gateway_finds():
    objects = render(EVERYTHING)
    first, *further = environment(objects, "gateway")["LEGATO_TALKER"].split(",")
    address = {
        part: objects["Service", part]["metadata"]["name"] + ":50052"
        for part in ("talker", "talker-quick", "talker-studio-2")
    }
    assert first == address["talker"]
    assert set(further) == {f"quick={address['talker-quick']}", f"Studio_2={address['talker-studio-2']}"}
    devices = [environment(objects, part)["LEGATO_DEVICE"] for part in (*address, "code2wav-studio-2")]
    assert devices == ["cuda:0,1", "cpu", "cuda:0", "cpu"]
    assert "/legato-code2wav:" in container(objects, "code2wav-quick")["image"]
    assert objects["Service", "talker"]["spec"]["selector"]["app.kubernetes.io/component"] == "talker"
    assert ("HorizontalPodAutoscaler", "talker-studio-2") in objects
    assert ("HorizontalPodAutoscaler", "talker-quick") not in objects


def test_the_longest_names_fit_a_service():
    result = helm("template", "r" * 53, values={"furtherModels": {"m" * 24: {}}})
    services = [item for item in yaml.safe_load_all(result.stdout) if item and item["kind"] == "Service"]
    assert len(services) == 5 and max(len(item["metadata"]["name"]) for item in services) == 63
    assert "at most 24" in helm("template", "tts", values={"furtherModels": {"m" * 25: {}}}).stderr
