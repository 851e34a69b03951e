"""Ray Data, set to stay quiet: raysad shows its own progress."""

import logging
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pyarrow as pa
import ray.data


def dataset_of(blocks: Iterable[Mapping[str, Any]]) -> ray.data.Dataset:
    """A dataset with one block for each set of columns."""
    context = ray.data.DataContext.get_current()
    context.enable_progress_bars = context.print_on_execution_start = False
    logging.getLogger("ray.data").setLevel(logging.ERROR)
    return ray.data.from_arrow([pa.table(columns) for columns in blocks])


def list_cell(values: np.ndarray) -> pa.Array:
    """A column of one row that holds all of `values`, without a copy."""
    return pa.LargeListArray.from_arrays([0, values.size], values.ravel())
