"""Real jobs on a two-node cluster on loopback, with their files in a real object store."""

import json
import os
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import httpx
import numpy as np
import pytest
import ray
import yaml
from pyarrow import parquet
from ray.cluster_utils import Cluster
from ray.util import state
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from websockets.sync.client import connect

import raysad
from raysad import synthetic
from raysad.distributed.runtime import private_settings, require_shared
from raysad.io.files import File
from raysad.io.models import read_model, write_model
from raysad.io.results import read_results
from tests.helpers import as_poses, free_port, wait_for

ROOT = Path(__file__).parents[2]
NODE = {"num_cpus": 1, "object_store_memory": 300 * 2**20}
CREDENTIALS = {
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
    "AWS_EC2_METADATA_DISABLED": "true",
}


@pytest.fixture(scope="module")
def cluster():
    with private_settings() as (scratch, environment):
        environment |= CREDENTIALS | {
            "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            "RAY_API_SERVER_ADDRESS": f"http://127.0.0.1:{(port := free_port())}",
            "RAY_DASHBOARD_ADDRESS": f"http://127.0.0.1:{port}",
            "RAY_TMPDIR": scratch,
        }
        with patch.dict(os.environ, environment):
            nodes = Cluster(
                initialize_head=True,
                head_node_args=NODE | {"include_dashboard": True, "dashboard_port": port},
            )
            try:
                nodes.add_node(**NODE)
                ray.init(nodes.address, log_to_driver=False)
                yield nodes
            finally:
                ray.shutdown()
                nodes.shutdown()


@pytest.fixture(scope="module")
def stored(cluster, tmp_path_factory):
    """From a name to its URI: in SeaweedFS's S3 where that is installed, and else in a folder."""
    folder = tmp_path_factory.mktemp("store")
    if not shutil.which("weed"):
        yield lambda name: str(folder / name)
        return
    ports = {
        f"{part}.port{kind}": free_port()
        for part in ("master", "volume", "filer", "s3")
        for kind in ("", ".grpc")
    }
    options = [f"-{name}={port}" for name, port in ports.items()]
    command = [
        "weed",
        "server",
        "-s3",
        "-ip=127.0.0.1",
        "-ip.bind=127.0.0.1",
        "-master.telemetry=false",
        "-s3.port.iceberg=0",
        f"-dir={folder}",
        *options,
    ]
    query = f"?endpoint_override=127.0.0.1:{ports['s3.port']}&scheme=http&region=us-east-1"

    def ready():
        with suppress(OSError):
            bucket = File.at(f"s3://bucket{query}&allow_bucket_creation=true")
            bucket.system.create_dir("bucket")
            (bucket / "ready").write(b"yes")
            return True

    with subprocess.Popen(
        command, cwd=folder, stderr=subprocess.DEVNULL, stdout=subprocess.DEVNULL
    ) as server:
        try:
            wait_for(ready)
            yield lambda name: f"s3://bucket/{name}{query}"
        finally:
            server.kill()


def submit(job, *arguments):
    command = [ROOT / f"jobs/{job}.sh", *map(str, arguments)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def succeeded(job):
    printed = job.communicate(timeout=400)[0]
    assert job.returncode == 0 and "succeeded" in printed, printed
    return printed


def running(name):
    return [
        actor
        for actor in state.list_actors(filters=[("state", "=", "ALIVE")])
        if name in actor.class_name
    ]


def test_training_outlives_a_node_and_scoring_follows(cluster, stored, normal, odd):
    raysad.convert(normal, stored("normal.parquet"))
    raysad.convert(odd.poses, stored("odd.parquet"))
    settings = ("--set", "train.steps=300", "--set", "train.batch_size=64")
    job = submit(
        "train", stored("normal.parquet"), "--out", stored("model"), "--workers", 2, *settings
    )
    run = File.at(stored("model.partial"))
    wait_for(
        lambda: (
            job.poll() is not None
            or (run.exists() and any(f.name == "reached.json" for f in run.files()))
        ),
        200,
    )
    assert len({worker.node_id for worker in running("RayTrainWorker")}) == 2
    assert [queue.node_id for queue in running("Queue")] == [cluster.head_node.node_id]
    cluster.remove_node(next(iter(cluster.worker_nodes)), allow_graceful=False)
    cluster.add_node(**NODE)
    succeeded(job)
    assert read_model(stored("model")).training.steps == 300
    assert not (run.exists() and run.files())  # SeaweedFS drops an empty folder only later

    succeeded(submit("score", stored("model"), stored("odd.parquet"), "--out", stored("results")))
    here = raysad.score(stored("model"), odd.poses, stored("again"))
    there = read_results(stored("results"))
    np.testing.assert_allclose(there.frames["raw_score"], here.frames["raw_score"], rtol=1e-4)
    assert {*there.events["track"].to_pylist()} >= {*synthetic.ODD_KINDS}
    raysad.score(stored("model"), odd.poses[:200], stored("results"), overwrite=True)
    assert len(read_results(stored("results")).poses) == 200


def test_a_killed_worker_loses_and_repeats_no_row(cluster, paper_model, odd):
    options = {"settings": {"score.samples": 4}}
    with ThreadPoolExecutor(1) as pool:
        scoring = pool.submit(raysad.score, paper_model, odd.poses, workers=2, **options)
        filters = [("state", "=", "RUNNING"), ("name", "=", "MapBatches(score)")]
        os.kill(wait_for(lambda: state.list_tasks(filters=filters))[0].worker_pid, signal.SIGKILL)
    sample = raysad.score(paper_model, odd.poses[-170:], **options).people
    found = scoring.result().people
    assert len(found) == len(odd.poses) and np.isfinite(found["raw_score"]).all()
    own = found.filter(np.isin(found["track"].to_numpy(), sample["track"].to_numpy()))
    np.testing.assert_allclose(own["raw_score"], sample["raw_score"], rtol=1e-4)


def test_the_crowd_job_works_on_both_nodes(cluster, tmp_path):
    parquet.write_table(synthetic.crowd("plaza", 4200), tmp_path / "tracks.parquet")
    assert "against_flow" in succeeded(
        submit("crowd", tmp_path / "tracks.parquet", "--out", tmp_path / "out")
    )
    tasks = [("state", "=", "FINISHED"), ("name", "=", "MapBatches(work)")]
    wait_for(lambda: len({task.node_id for task in state.list_tasks(filters=tasks)}) == 2)


def test_the_tune_job_begins_with_the_defaults_and_leaves_a_model(cluster, normal, odd, tmp_path):
    parquet.write_table(normal, tmp_path / "normal.parquet")
    settings = ("--set", "train.steps=40", "--set", "train.batch_size=32")
    succeeded(
        submit(
            "tune",
            tmp_path / "normal.parquet",
            "--out",
            tmp_path / "study",
            "--trials",
            3,
            *settings,
        )
    )
    study = json.loads((tmp_path / "study/study.json").read_text())
    assert [0.01, 0.1, 4, 5] in [list(trial["changes"].values()) for trial in study["trials"]]
    assert len((tmp_path / "study/trials.csv").read_text().splitlines()) == 1 + 3
    best = read_model(tmp_path / "study/best")
    assert best.training.steps == 40 and study["best"].items() <= best.settings.flat().items()
    logs = EventAccumulator(str(tmp_path / "study/tensorboard/trial-001")).Reload()
    assert logs.PluginTagToContent("hparams") and logs.Scalars("objective")


def test_a_file_that_some_node_cannot_see_is_an_immediate_error(cluster, tmp_path):
    with pytest.raises(raysad.RaysadError, match=r"cannot see.*shared storage"):
        require_shared(File.at(tmp_path / "elsewhere"), "--out")


def test_serve_deploy_replaces_the_model_under_load(cluster, model, model_folder, odd, tmp_path):
    other = raysad.calibrate(model, odd.poses)
    write_model(other, tmp_path)
    content, port = yaml.safe_load((ROOT / "clusters/serve.yaml").read_text()), free_port()
    content["http_options"]["port"], content["proxy_location"] = port, "HeadOnly"

    def deploy(folder):
        content["applications"][0]["deployments"][0]["user_config"]["model"] = str(folder)
        (tmp_path / "serve.yaml").write_text(yaml.safe_dump(content))
        subprocess.run(
            ["serve", "deploy", tmp_path / "serve.yaml"], check=True, capture_output=True
        )

    def ready():
        with suppress(httpx.TransportError):
            return client.get("/healthz").is_success

    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=60, trust_env=False) as client:
        deploy(model_folder)
        wait_for(ready)
        body, names = {"poses": as_poses(odd.poses[:60])}, []
        with (
            connect(f"ws://127.0.0.1:{port}/v1/stream", proxy=None) as camera,
            ThreadPoolExecutor(1) as pool,
        ):
            deployed = pool.submit(deploy, tmp_path)
            while len(names) < 5000 and other.name not in names:
                names.append(client.post("/v1/score", json=body).raise_for_status().json()["model"])
            deployed.result()
            camera.send(json.dumps({"frame": 0, "people": []}))
            assert json.loads(camera.recv())["model"] == model.name
    assert (names[0], names[-1]) == (model.name, other.name)
