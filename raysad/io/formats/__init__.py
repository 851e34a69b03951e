"""One small reader for each format. Each ends in a table, which `checks` then checks."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from raysad.io.files import File
from raysad.io.formats import estimators, headed, morais, trackers
from raysad.io.formats.reading import Kind, Part, Reading


@dataclass(frozen=True)
class Format:
    kind: Kind
    fits: Callable[[File], bool]
    read: Callable[[list[File], Reading], Iterable[Part]]


FORMATS = {
    "table": Format("poses", headed.fits_poses, headed.read),
    "morais": Format("poses", morais.fits, morais.read),
    "alphapose": Format("poses", estimators.fits_alphapose, estimators.read_alphapose),
    "tracked-person": Format(
        "poses", estimators.fits_tracked_person, estimators.read_tracked_person
    ),
    "openpose": Format("poses", estimators.fits_openpose, estimators.read_openpose),
    "ultralytics": Format("poses", estimators.fits_ultralytics, estimators.read_ultralytics),
    "mmpose": Format("poses", estimators.fits_mmpose, estimators.read_mmpose),
    "track-table": Format("tracks", headed.fits_tracks, headed.read),
    "mot": Format("tracks", trackers.fits_mot, trackers.read_mot),
    "trajnet": Format("tracks", trackers.fits_trajnet, trackers.read_trajnet),
    "obsmat": Format("tracks", trackers.fits_obsmat, trackers.read_obsmat),
    "sdd": Format("tracks", trackers.fits_sdd, trackers.read_sdd),
}
