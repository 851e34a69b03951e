"""Connect to the user's Ray cluster, or start one that stays on this machine."""

import logging
import os
import secrets
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.state import state
from ray._private.utils import get_num_cpus
from ray._raylet import AuthenticationTokenLoader
from ray.exceptions import AuthenticationError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from raysad.errors import RaysadError, some_of
from raysad.io.files import File
from raysad.placement import Placement

BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"
TOKEN_FILE = ".ray/auth_token"


@dataclass(frozen=True)
class Cluster:
    cpus: int
    gpus: int
    on_loopback: bool
    """Every node is this machine."""
    dashboard: str | None


@contextmanager
def connected(
    placement: Placement,
    dashboard: bool = False,
    metrics_port: int | None = None,
    trains: bool = False,
) -> Iterator[Cluster]:
    """Ray, with room for the workers asked for. A connection that is already open is left open."""
    with ExitStack() as stack:
        opened = None
        if not ray.is_initialized():
            on_terminate = signal.getsignal(signal.SIGTERM)
            if placement.cluster:
                stack.callback(ray.shutdown)
                opened = _join(placement.cluster)
            else:
                _check_room(placement, int(get_num_cpus()), _local_gpus(placement), "This machine")
                opened = stack.enter_context(embedded(dashboard, metrics_port, trains))
            # Ray's own handler aborts with a stack dump, and leaves its processes behind.
            if callable(on_terminate) and threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_terminate)
        # An autoscaling cluster has room for as much as it may grow to.
        now, most = ray.cluster_resources(), state.get_max_resources_from_cluster_config() or {}
        cpus, gpus = (
            int(min(max(now.get(name, 0), most.get(name, 0)), 4096)) for name in ("CPU", "GPU")
        )
        _check_room(placement, cpus, gpus, "The cluster")
        addresses = {node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]}
        yield Cluster(cpus, gpus, addresses == {"127.0.0.1"}, opened)


def require_shared(file: File, advice: str) -> None:
    """Fail now, and not at the first checkpoint, if some node cannot see this existing file."""
    nodes = [node for node in ray.nodes() if node["Alive"]]
    if len(nodes) < 2:
        return
    sees = ray.remote(num_cpus=0)(lambda: file.exists())
    asked = [
        sees.options(
            scheduling_strategy=NodeAffinitySchedulingStrategy(node["NodeID"], soft=True)
        ).remote()
        for node in nodes
    ]
    if blind := [
        node["NodeManagerAddress"]
        for node, seen in zip(nodes, ray.get(asked), strict=True)
        if not seen
    ]:
        raise RaysadError(
            f"Node {some_of(blind)} cannot see {file}. On several nodes, {advice} must be on "
            "shared storage or at a URI such as s3://bucket/name."
        )


@contextmanager
def embedded(
    dashboard: bool = False, metrics_port: int | None = None, trains: bool = False
) -> Iterator[str | None]:
    """A private Ray that listens on loopback only, needs its token, and contacts nothing."""
    with private_settings() as (scratch, environment):
        if trains:  # at Ray's own 15, any other busy program starves the workers
            environment["RAY_worker_niceness"] = "0"
        try:
            with patch.dict(os.environ, environment):
                started = ray.init(
                    "local",
                    include_dashboard=dashboard,
                    log_to_driver=False,
                    logging_level=logging.ERROR,
                    _temp_dir=scratch,
                    _metrics_export_port=metrics_port,
                )
            yield started.dashboard_url and f"http://{started.dashboard_url}"
        finally:
            ray.shutdown()


def token() -> str:
    """What the connected Ray's dashboard and metrics ask for."""
    return AuthenticationTokenLoader.instance().get_raw_token(ignore_auth_mode=True)


def token_place() -> str:
    """Where a user finds that token. Logs get this, and never the token."""
    if os.environ.get("RAY_AUTH_TOKEN"):
        return "RAY_AUTH_TOKEN"
    private = Path(ray.get_runtime_context().worker.node.get_temp_dir_path(), "home")
    home = private if private.exists() else Path.home()
    return os.environ.get("RAY_AUTH_TOKEN_PATH") or str(home / TOKEN_FILE)


@contextmanager
def private_settings() -> Iterator[tuple[str, dict[str, str]]]:
    """The folder and the environment variables that such a Ray must start with."""
    tokens = AuthenticationTokenLoader.instance()  # it would keep another cluster's token
    # Ray's socket paths must fit in about 100 bytes.
    with (
        tempfile.TemporaryDirectory(
            prefix="rs", dir=_short_tmp(), ignore_cleanup_errors=True
        ) as scratch,
        patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False),
    ):
        environment = {
            "HOME": str(_home_with_bootstrap_file(Path(scratch))),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this means 127.0.0.1
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        try:
            tokens.reset_cache()
            yield scratch, environment
        finally:
            tokens.reset_cache()


def _short_tmp() -> str | None:
    return os.environ.get("RAY_TMPDIR") or ("/tmp" if os.name == "posix" else None)


def _home_with_bootstrap_file(scratch: Path) -> Path:
    """Only this file in its home stops Ray asking cloud metadata addresses where it runs.

    It also holds a fresh token. The rest links to the real home,
    so workers still find credentials and packages.
    """
    home, real = scratch / "home", Path.home()
    secret = home / TOKEN_FILE
    secret.parent.mkdir(0o700, parents=True)
    secret.touch(0o600)
    secret.write_text(secrets.token_hex(32))
    for entry in real.glob("*"):
        if entry.name not in (BOOTSTRAP_FILE, ".ray"):
            (home / entry.name).symlink_to(entry)
    (home / BOOTSTRAP_FILE).write_text("{}")
    return home


def _join(address: str) -> str | None:
    try:
        url = ray.init(address, log_to_driver=False, logging_level=logging.ERROR).dashboard_url
        return url and f"http://{url}"
    except AuthenticationError:
        raise RaysadError(f"Ray at {address} needs its token. Set RAY_AUTH_TOKEN.") from None
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise RaysadError(f"No Ray cluster answers at {address}: {cause}") from None


def _local_gpus(placement: Placement) -> int:
    if not placement.gpu:
        return 0
    import torch

    return torch.cuda.device_count()


def _check_room(placement: Placement, cpus: int, gpus: int, where: str) -> None:
    """Ray would wait for ever for workers that it cannot place."""
    workers = placement.workers or 1
    if placement.gpu and workers > gpus:
        raise RaysadError(
            f"--gpu needs one GPU for each of {workers} worker(s). {where} has {gpus}. "
            f"{'Lower --workers' if gpus else 'Leave out --gpu'}."
        )
    if workers > cpus:
        raise RaysadError(
            f"--workers {workers} needs {workers} CPUs. {where} has {cpus}. Lower it."
        )
