"""The frames that a benchmark's published protocol leaves out."""

import numpy as np

from raysad.errors import RaysadError

# Frames from 0, with the end excluded.
PROTOCOLS: dict[str, dict[str, list[tuple[int, int]]]] = {
    # Morais et al. (2019): anomalies with no person, or none that the pose estimator found.
    "hr-avenue": {
        "01_01": [(75, 121), (390, 437), (864, 911), (931, 1001)],
        "01_02": [(272, 320), (723, 764)],
        "01_03": [(293, 341)],
        "01_06": [(561, 625), (814, 1007)],
        "01_16": [(728, 740)],
    },
}


def counted_frames(protocol: str | None, clip: str, frames: int) -> np.ndarray:
    if protocol is not None and protocol not in PROTOCOLS:
        raise RaysadError(f"Unknown protocol '{protocol}'. Choose {' or '.join(PROTOCOLS)}.")
    counted = np.ones(frames, bool)
    for start, stop in PROTOCOLS[protocol].get(clip, []) if protocol else []:
        counted[start:stop] = False
    return counted
