"""Connect to the user's Ray cluster, or start one that stays on this machine."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest.mock import patch

import ray
from ray._private import ray_constants
from ray._private.utils import get_num_cpus
from ray._raylet import AuthenticationTokenLoader
from ray.exceptions import AuthenticationError

from raysad.errors import RaysadError
from raysad.placement import Placement

BOOTSTRAP_FILE = "ray_bootstrap_config.yaml"


@dataclass(frozen=True)
class Cluster:
    cpus: int
    gpus: int
    on_loopback: bool
    """Every node is this machine."""


@contextmanager
def connected(placement: Placement) -> Iterator[Cluster]:
    """Ray, with room for the workers asked for. A connection that is already open is left open."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            if placement.cluster:
                stack.callback(ray.shutdown)
                _join(placement.cluster)
            else:
                _check_room(placement, get_num_cpus(), _local_gpus(placement), "This machine")
                stack.enter_context(embedded())
        resources = ray.cluster_resources()
        addresses = {node["NodeManagerAddress"] for node in ray.nodes() if node["Alive"]}
        cluster = Cluster(
            int(resources.get("CPU", 0)), int(resources.get("GPU", 0)), addresses == {"127.0.0.1"}
        )
        _check_room(placement, cluster.cpus, cluster.gpus, "The cluster")
        yield cluster


@contextmanager
def embedded(dashboard: bool = False) -> Iterator[None]:
    """A private Ray that listens on loopback only, needs its token, and contacts nothing."""
    # Ray's socket paths must fit in about 100 bytes.
    with tempfile.TemporaryDirectory(
        prefix="rs", dir=_short_tmp(), ignore_cleanup_errors=True
    ) as scratch:
        environment = {
            "HOME": str(_home_with_bootstrap_file(Path(scratch))),
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on Linux too, this means 127.0.0.1
            "RAY_USAGE_STATS_ENABLED": "0",
        }
        tokens = AuthenticationTokenLoader.instance()  # it would keep another cluster's token
        try:
            tokens.reset_cache()
            with patch.object(ray_constants, "ENABLE_RAY_CLUSTER", False):
                with patch.dict(os.environ, environment):
                    ray.init(
                        "local",
                        include_dashboard=dashboard,
                        log_to_driver=False,
                        logging_level=logging.ERROR,
                        _temp_dir=scratch,
                    )
                yield
        finally:
            ray.shutdown()
            tokens.reset_cache()


def _short_tmp() -> str | None:
    return os.environ.get("RAY_TMPDIR") or ("/tmp" if os.name == "posix" else None)


def _home_with_bootstrap_file(scratch: Path) -> Path:
    """Only this file in its home stops Ray asking cloud metadata addresses where it runs.

    It also holds a fresh token. The rest links to the real home,
    so workers still find credentials and packages.
    """
    home, real = scratch / "home", Path.home()
    token = home / ".ray" / "auth_token"
    token.parent.mkdir(0o700, parents=True)
    token.touch(0o600)
    token.write_text(secrets.token_hex(32))
    for entry in real.glob("*"):
        if entry.name not in (BOOTSTRAP_FILE, ".ray"):
            (home / entry.name).symlink_to(entry)
    (home / BOOTSTRAP_FILE).write_text("{}")
    return home


def _join(address: str) -> None:
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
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
