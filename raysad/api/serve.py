"""`raysad serve`."""

import socket
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

from raysad.api.score import with_changes
from raysad.distributed.runtime import connected, token, token_place
from raysad.distributed.serve import GPU_SHARE, Arguments, running
from raysad.errors import RaysadError
from raysad.io.files import PathLike
from raysad.io.models import read_model
from raysad.io.settings import gather_changes
from raysad.placement import Placement
from raysad.pose.model import Model
from raysad.progress import log
from raysad.service.http import TOKEN_VARIABLE, is_loopback, token_digest


@dataclass(frozen=True)
class Service:
    url: str
    metrics_url: str
    metrics_token: str = field(repr=False)
    """Ray's own, which it asks for as a bearer token."""


def serve(model: Model | PathLike, **options: Any) -> None:
    """Answer requests until interrupted. Takes the options of `serving`."""
    with serving(model, **options) as service, suppress(KeyboardInterrupt):
        log.info("Serving at %s; the endpoints are described at %s/docs", service.url, service.url)
        log.info("Prometheus metrics: %s (token in %s)", service.metrics_url, token_place())
        threading.Event().wait()


@contextmanager
def serving(
    model: Model | PathLike,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    min_replicas: int = 1,
    max_replicas: int | None = None,
    metrics_port: int | None = None,
    false_alarms_per_hour: float | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    address: str | None = None,
    gpu: bool = False,
) -> Iterator[Service]:
    """Answer requests for as long as the block lasts."""
    if not is_loopback(host) and token_digest() is None:
        raise RaysadError(f"--host {host} is beyond loopback. Set {TOKEN_VARIABLE} first.")
    if min_replicas < 1 or (max_replicas is not None and max_replicas < min_replicas):
        raise RaysadError("--min-replicas must be at least 1, and at most --max-replicas.")
    rate = {"calibration.false_alarms_per_hour": false_alarms_per_hour}
    used = with_changes(read_model(model), gather_changes(config, settings, rate))
    placement = Placement(address, gpu=gpu)
    try:
        used.require_live(gpu)
    except RaysadError as error:
        log.warning(error)
    if placement.cluster and metrics_port:
        raise RaysadError("A cluster sets its own metrics port. Leave out --metrics-port.")
    if not placement.cluster:
        _check_free(host, port, "--port")
        _check_free("127.0.0.1", metrics_port or 0, "--metrics-port")
    with connected(placement, metrics_port=metrics_port) as cluster:
        room = min(cluster.cpus, int(cluster.gpus / GPU_SHARE)) if gpu else cluster.cpus
        if min_replicas > room:
            raise RaysadError(f"--min-replicas is {min_replicas}, but there is room for {room}.")
        arguments = Arguments(
            min_replicas=min_replicas, max_replicas=max_replicas or room, gpu_share=GPU_SHARE * gpu
        )
        with running(used, arguments, host, port) as metrics_url:
            url = f"http://{f'[{host}]' if ':' in host else host}:{port}"
            yield Service(url, metrics_url, token())


def _check_free(host: str, port: int, option: str) -> None:
    """Serve would retry a taken port for a minute."""
    try:
        socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        ).close()
    except OSError as error:
        raise RaysadError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Try another {option}."
        ) from None
