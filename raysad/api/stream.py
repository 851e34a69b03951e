"""`raysad.StreamScorer`."""

from collections.abc import Mapping, Sequence
from typing import Any

from raysad.footage import DEFAULT_CAMERA
from raysad.io.files import PathLike
from raysad.io.inputs import checked_fps
from raysad.io.models import read_model
from raysad.pose.model import Model
from raysad.pose.stream import Stream
from raysad.service.messages import Frame, keypoints_of, validated


class StreamScorer:
    """What `WS /v1/stream` does for one camera, in this process and without Ray."""

    def __init__(
        self,
        model: Model | PathLike,
        *,
        camera: str = DEFAULT_CAMERA,
        fps: float | None = None,
        frame_size: tuple[int, int] | None = None,
        gpu: bool = False,
    ) -> None:
        self._model, self._camera, self._fps = read_model(model), camera, checked_fps(fps)
        self._frame_size = frame_size
        self._model.require_live(gpu)
        self._scorer = self._model.network.scorer(frame_size, "cuda" if gpu else "cpu")
        self.reset()

    def reset(self) -> None:
        """Forget everyone, and take frames from 0 again."""
        self._stream = Stream(self._model, self._camera, self._fps, self._frame_size)

    def update(self, frame: int, people: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
        """`people` holds a `track` and its `keypoints`, 17 of x, y and confidence, for each."""
        message = validated(Frame, {"frame": frame, "people": people})
        tracks = [person["track"] for person in message.people]
        windows = self._stream.take(message.frame, tracks, keypoints_of(message.people))
        return self._stream.judge(self._scorer.score(windows.cut(slice(None))))
