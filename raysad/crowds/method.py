"""What the two ways of judging tracks have in common."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Feature:
    reason: str
    least_spread: float = 1e-6
    """In a scene where all are alike, a difference far below this is still no anomaly."""
    spread_quantiles: tuple[float, ...] = (0.8,)
    """Where the spread is read, on the odd side. Anomalies only widen it, so the least counts."""
    gain: float = 2.0
    """Steepens the score about the threshold, so that a mild excess here ranks no track highly."""


@dataclass(frozen=True)
class Described:
    vectors: dict[str, np.ndarray]
    """For each feature to cluster, a row for each track."""
    oddness: dict[str, np.ndarray]
    """For each feature that needs no clusters to be judged, a number for each track."""

    @classmethod
    def join(cls, parts: list["Described"]) -> "Described":
        def joined(each: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
            return {name: np.concatenate([part[name] for part in each]) for name in each[0]}

        return cls(
            joined([part.vectors for part in parts]), joined([part.oddness for part in parts])
        )
