"""Training on one worker and two, through the loss of a node, and on ten times the data."""

import os
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import psutil
import ray
from ray.cluster_utils import Cluster

import raysad
from benchmarks.common import command, parser, row
from raysad.distributed.runtime import private_settings
from raysad.pose.model import Model

NODE = {"num_cpus": 1, "object_store_memory": 500 * 2**20}
STEPS = 400


def two_nodes(avenue: Path, scratch: Path) -> None:
    def auroc(model: Model) -> float:
        results = raysad.score(model, avenue / "testing", address="local")
        return raysad.evaluate(results, avenue / "testing", protocol="hr-avenue")["auroc"]

    def train(name: str, workers: int, steps: int) -> Model:
        return raysad.train(
            avenue / "training",
            scratch / name,
            address=nodes.address,
            workers=workers,
            settings={"train.steps": steps},
        )

    with private_settings() as (folder, environment):
        local = {"RAY_TMPDIR": folder, "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/"}
        with patch.dict(os.environ, environment | local):
            nodes = Cluster(initialize_head=True, head_node_args=NODE)
            try:
                second = nodes.add_node(**NODE)
                ray.init(nodes.address, log_to_driver=False)
                one, two = train("one", 1, 200), train("two", 2, STEPS)
                rates = [
                    each.settings.train.batch_size * each.training.steps / each.training.seconds
                    for each in (one, two)
                ]
                row(
                    "windows a second on one worker, and on two",
                    *map(round, rates),
                    rates[1] / rates[0],
                )
                with ThreadPoolExecutor(1) as pool:
                    disturbed = pool.submit(train, "disturbed", 2, STEPS)
                    while not disturbed.done() and not any(
                        scratch.glob("disturbed.partial/**/reached.json")
                    ):
                        time.sleep(0.5)
                    time.sleep(3)
                    nodes.remove_node(second, allow_graceful=False)
                    nodes.add_node(**NODE)
                row(
                    "AUROC undisturbed, and with a node replaced",
                    auroc(two),
                    auroc(disturbed.result()),
                )
            finally:
                ray.shutdown()
                nodes.shutdown()


def peak_gigabytes(poses: Path, out: Path) -> tuple[float, float, float]:
    """Seconds, and the most that the driver and a worker held. Shared memory counts too."""
    worker = 0
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(
            command, "train", poses, "--out", out, "--workers", 2, "--set", "train.steps=100"
        )
        while not done.done():
            for process in psutil.Process().children(recursive=True):
                with suppress(psutil.Error):
                    if "RayTrainWorker" in " ".join(process.cmdline()):
                        worker = max(worker, process.memory_info().rss)
            time.sleep(1)
    return *done.result(), worker / 2**30


def main() -> None:
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        scratch, campus = Path(folder), data / "HR-ShanghaiTech/training"
        two_nodes(data / "HR-Avenue", scratch)
        (scratch / "10x").mkdir()
        for copy in range(10):
            for clip in campus.glob("trajectories/00/*"):
                (scratch / f"10x/{clip.name}-{copy}").symlink_to(clip.resolve())
        row("HR-ShanghaiTech", "Seconds", "Driver, GB", "Worker, GB")
        row("once", *peak_gigabytes(campus, scratch / "once"))
        row("ten times", *peak_gigabytes(scratch / "10x", scratch / "ten"))


if __name__ == "__main__":
    main()
