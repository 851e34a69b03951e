"""Measures that frames and tracks share."""

import numpy as np
from sklearn import metrics

from raysad.errors import RaysadError


def ranking(truth: np.ndarray, scores: np.ndarray) -> dict[str, float]:
    if truth.all() or not truth.any():
        found = "anomalous" if truth.any() else "normal"
        raise RaysadError(f"AUROC is undefined: the labels hold one class only ({found}).")
    return {
        "auroc": float(metrics.roc_auc_score(truth, scores)),
        "average_precision": float(metrics.average_precision_score(truth, scores)),
    }


def at_threshold(truth: np.ndarray, alarms: np.ndarray) -> dict[str, float | None]:
    """Precision is None where nothing raised an alarm."""
    hits = int((truth & alarms).sum())
    return {
        "precision": hits / int(alarms.sum()) if alarms.any() else None,
        "recall": hits / int(truth.sum()),
        "f_score": 2 * hits / int(truth.sum() + alarms.sum()),
        "accuracy": float((truth == alarms).mean()),
    }
