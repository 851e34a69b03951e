"""Video files and folders of frames, one picture at a time."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np

from raysad.errors import RaysadError
from raysad.footage import DEFAULT_FPS
from raysad.io.detection import DATA_SUFFIXES, VIDEO_SUFFIXES
from raysad.io.files import File
from raysad.io.formats import FORMATS
from raysad.io.formats.reading import Reading

IMAGE_SUFFIXES = (".bmp", ".jpeg", ".jpg", ".png", ".tif", ".tiff", ".webp")
# A playlist saved under a video's name must not make FFmpeg open other files or addresses.
_NO_PROTOCOLS = {"protocol_whitelist": "none"}


@dataclass
class Video:
    file: File
    frames: tuple[File, ...] = ()
    """Where `file` is a folder of images."""
    cut_off: bool = False
    """Set once `pictures` has met the end before the file said it would."""

    def fps(self) -> float:
        if self.frames:
            return DEFAULT_FPS
        with self._opened() as container:
            stream = container.streams.video[0]
            return float(stream.average_rate or stream.guessed_rate or DEFAULT_FPS)

    def pictures(self, colour: bool = False) -> Iterator[np.ndarray]:
        """Grey, or blue-green-red. All are the size of the first."""
        shape = None
        for picture in self._images(colour) if self.frames else self._decoded(colour):
            shape = shape or picture.shape
            if picture.shape != shape:
                raise RaysadError(f"{self.file} has frames of different sizes.")
            yield picture
        if shape is None:
            raise RaysadError(f"{self.file} holds no picture that can be decoded.")

    def _images(self, colour: bool) -> Iterator[np.ndarray]:
        for file in self.frames:
            content = np.frombuffer(file.bytes(), np.uint8)
            picture = cv2.imdecode(content, int(colour)) if len(content) else None
            if picture is None:
                raise RaysadError(f"{file} is not an image.")
            yield picture

    def _decoded(self, colour: bool) -> Iterator[np.ndarray]:
        with self._opened() as container:
            stream, count = container.streams.video[0], 0
            try:
                for frame in container.decode(stream):
                    picture = frame.to_ndarray(format="bgr24" if colour else "gray")
                    # Upright, as players and pose estimators show a phone's video.
                    yield np.ascontiguousarray(np.rot90(picture, round(frame.rotation / 90)))
                    count += 1
            except av.FFmpegError:
                self.cut_off = True
            self.cut_off |= count < 0.95 * stream.frames - 2

    @contextmanager
    def _opened(self) -> Iterator[av.container.InputContainer]:
        with self.file.reading("video"), self.file.system.open_input_file(self.file.path) as stream:
            try:
                container = av.open(stream, "r", container_options=_NO_PROTOCOLS)
            except (av.FFmpegError, OSError):
                raise RaysadError(f"{self.file} is not a video, or its index is cut off.") from None
            with container:
                if not container.streams.video:
                    raise RaysadError(f"{self.file} has no video stream.")
                yield container


def find_videos(root: File) -> dict[str, Video]:
    """By clip: video files or, where there are no tables either, folders of frames."""
    files = root.files()
    videos = [Video(file) for file in files if file.suffix in VIDEO_SUFFIXES]
    if any(
        file.suffix in DATA_SUFFIXES and any(f.fits(file) for f in FORMATS.values())
        for file in files
    ):
        if videos:
            raise RaysadError(
                f"{root} holds both video and tracks. Name one, or give the tracks' --format."
            )
        return {}
    videos += _folders_of_frames(files)
    names = [video.file.name if video.frames else video.file.stem for video in videos]
    named = Reading(root).clips([video.file for video in videos], names)
    return {clip: video for (_, clip), video in zip(named, videos, strict=True)}


def _folders_of_frames(files: list[File]) -> list[Video]:
    folders = defaultdict(list)
    for file in files:
        if file.suffix in IMAGE_SUFFIXES:
            folders[file.path.rpartition("/")[0]].append(file)
    return [
        Video(
            File(frames[0].system, path, frames[0].label.rpartition("/")[0]),
            tuple(sorted(frames, key=_by_number)),
        )
        for path, frames in folders.items()
        if len(frames) > 1
    ]


def _by_number(file: File) -> str:
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name)


def write_video(pictures: Iterable[np.ndarray], path: Path, fps: float) -> int:
    """H.264 in MP4 as browsers play it, from blue-green-red pictures. Gives their number."""
    pictures = iter(pictures)
    first = next(pictures)
    with av.open(path, "w", format="mp4", options={"movflags": "faststart"}) as container:
        rate = Fraction(fps).limit_denominator(1001)
        height, width = (side + side % 2 for side in first.shape[:2])
        stream = container.add_stream(
            "libx264",
            rate,
            {"preset": "veryfast", "crf": "21"},
            width=width,
            height=height,
            pix_fmt="yuv420p",
        )
        count = 0
        for picture in chain([first], pictures):
            count += 1
            even = cv2.copyMakeBorder(
                picture, 0, height - len(picture), 0, width - picture.shape[1], cv2.BORDER_REPLICATE
            )
            planes = cv2.cvtColor(even, cv2.COLOR_BGR2YUV_I420).view(np.uint8)
            container.mux(stream.encode(av.VideoFrame.from_ndarray(planes, format="yuv420p")))
        container.mux(stream.encode())
    return count
