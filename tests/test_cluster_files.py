"""Each file under clusters/ against its real schema, which must also catch a misspelt key."""

import copy
import gzip
import re
from pathlib import Path

import jsonschema
import pydantic
import pytest
import ray
import yaml
from ray._common.utils import import_attr
from ray.autoscaler._private.util import prepare_config, validate_config
from ray.serve.schema import ServeDeploySchema

from raysad.distributed.serve import Arguments

ROOT = Path(__file__).parents[1]


def load(name):
    return yaml.safe_load((ROOT / "clusters" / name).read_text())


def misspelt(content, *keys):
    wrong = part = copy.deepcopy(content)
    for key in keys[:-1]:
        part = part[key]
    part[keys[-1][:-1]] = part.pop(keys[-1])
    return wrong


@pytest.mark.parametrize("name", ["aws.yaml", "machines.yaml"])
def test_launcher_files(name):
    whole = prepare_config(load(name))
    validate_config(whole)
    commands = " ".join(c for key, each in whole.items() if key.endswith("commands") for c in each)
    assert "pip install" not in commands and "0.0.0.0" not in commands
    assert commands.count("RAY_AUTH_MODE=token ray start") == 2
    with pytest.raises(jsonschema.ValidationError):
        validate_config(prepare_config(misspelt(load(name), "file_mounts")))


def check_serve(content):
    for application in ServeDeploySchema.model_validate(content, extra="forbid").applications:
        assert import_attr(application.import_path)(Arguments(**application.args))
        assert application.deployments[0].user_config.keys() == {"model"}


@pytest.mark.parametrize(
    "keys", [("http_options", "host"), ("applications", 0, "args", "max_replicas")]
)
def test_serve_files(keys):
    for content in (
        load("serve.yaml"),
        yaml.safe_load(load("kuberay/service.yaml")["spec"]["serveConfigV2"]),
    ):
        check_serve(content)
        with pytest.raises(pydantic.ValidationError):
            check_serve(misspelt(content, *keys))
    assert load("serve.yaml")["http_options"]["host"] == "127.0.0.1"


def strict(schema):
    for child in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
        strict(child)
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)
    return schema


@pytest.mark.parametrize(
    ("name", "keys"),
    [("cluster", ()), ("job", ("rayClusterSpec",)), ("service", ("rayClusterConfig",))],
)
def test_kuberay_files(real_data, name, keys):
    if not (file := real_data / f"kuberay/ray.io_ray{name}s.yaml.gz").exists():
        pytest.skip("RAYSAD_DATA has no KubeRay schemas")
    versions = yaml.load(gzip.decompress(file.read_bytes()), yaml.CSafeLoader)["spec"]["versions"]
    schema = next(each for each in versions if each["name"] == "v1")["schema"]["openAPIV3Schema"]
    validator, content = jsonschema.Draft4Validator(strict(schema)), load(f"kuberay/{name}.yaml")
    validator.validate(content)
    assert not validator.is_valid(
        misspelt(content, "spec", *keys, "workerGroupSpecs", 0, "maxReplicas")
    )
    spec = content["spec"][keys[0]] if keys else content["spec"]
    pinned = re.search(r"^ray==(.*)$", (ROOT / "constraints.txt").read_text(), re.MULTILINE)[1]
    assert spec["rayVersion"] == pinned and pinned[:4] == ray.__version__[:4]
    assert (spec["authOptions"], spec["headGroupSpec"]["serviceType"]) == (
        {"mode": "token"},
        "ClusterIP",
    )
