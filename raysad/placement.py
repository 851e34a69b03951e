"""Where work runs."""

import os
from dataclasses import dataclass

from raysad.errors import RaysadError


@dataclass(frozen=True)
class Placement:
    address: str | None = None
    workers: int | None = None
    gpu: bool = False

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise RaysadError(f"--workers is {self.workers}; it must be at least 1.")

    @property
    def cluster(self) -> str | None:
        """The address of the Ray cluster that the user named, if any."""
        address = self.address or os.environ.get("RAY_ADDRESS")
        return None if address in ("", "local") else address

    def needs_ray(self, large: bool) -> bool:
        """For work that can also run in process. `large` work repays Ray's start-up."""
        if self.cluster or self.workers:
            return bool(self.cluster) or self.workers != 1
        return large and not self.gpu
