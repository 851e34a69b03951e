"""What a long run keeps beside its output until it ends, so that it can be resumed."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from safetensors import numpy as safetensors

from raysad.errors import RaysadError
from raysad.io.files import File, PathLike
from raysad.pose.training import Reached, TrainingState
from raysad.progress import log

if TYPE_CHECKING:
    from torch.utils.tensorboard import SummaryWriter

SUFFIX, RECORD = ".partial", "run.json"
KEEP_EVERY_SECONDS = 20


@dataclass(frozen=True)
class Run:
    folder: File
    start_over: bool = False

    @property
    def record(self) -> File:
        return self.folder / RECORD

    def begin(self, facts: Mapping[str, Any]) -> None:
        """Note what is being run or, when resuming, check that it is still the same."""
        text = json.dumps(facts, indent=1)
        if self.start_over:
            self.remove()
        if not self.record.exists():
            self.record.write(text.encode())
            return
        with self.record.reading("JSON"):
            before, now = json.loads(self.record.bytes()), json.loads(text)
        for name in before | now:
            if before.get(name) != now.get(name):
                change = (
                    "other input"
                    if name == "input"
                    else f"{name}={before.get(name)}, not {now.get(name)}"
                )
                raise RaysadError(
                    f"The run in {self.folder} had {change}. "
                    "Resume it as it was, or start over with --overwrite."
                )
        log.info("Resuming the run in %s.", self.folder)

    def remove(self) -> None:
        if self.record.exists():
            self.folder.system.delete_dir(self.folder.path)


class ScoredSoFar:
    """The first windows' errors, kept in a run's folder. A short run never writes any."""

    def __init__(self, run: Run | None = None, facts: Callable[[], Mapping[str, Any]] = dict):
        self.blocks: list[np.ndarray] = []
        self._run, self._facts = run, facts
        if run and run.record.exists():
            run.begin(facts())
            for file in run.folder.files():
                if file.suffix == ".safetensors":
                    self.blocks.append(safetensors.load(file.bytes())["errors"])
        self._kept, self._due = len(self.blocks), time.monotonic() + KEEP_EVERY_SECONDS

    def __len__(self) -> int:
        return sum(map(len, self.blocks))

    def add(self, block: np.ndarray) -> None:
        self.blocks.append(block)
        if self._run is None or time.monotonic() < self._due:
            return
        if not self._run.record.exists():
            self._run.begin(self._facts())
        content = safetensors.save({"errors": np.concatenate(self.blocks[self._kept :])})
        (self._run.folder / f"{len(self):012}.safetensors").write(content)
        self._kept, self._due = len(self.blocks), time.monotonic() + KEEP_EVERY_SECONDS


@contextmanager
def run_folder(out: PathLike | None, resume: bool, overwrite: bool) -> Iterator[Run]:
    """`<out>.partial`. It goes if the block succeeds, and else stays for `--resume`."""
    if out is None:
        with tempfile.TemporaryDirectory(prefix="raysad-") as scratch:
            yield Run(File.at(scratch) / "run")
        return
    target = File.at(out)
    folder = replace(target, path=target.path + SUFFIX, label=target.label.rstrip("/") + SUFFIX)
    run = Run(folder, start_over=overwrite and not resume)
    if not run.record.exists():
        if folder.exists() and folder.files():
            raise RaysadError(f"{folder} is in the way: raysad keeps checkpoints there. Move it.")
        if resume:
            log.warning("There is no interrupted run in %s, so this one starts afresh.", folder)
    elif not (resume or overwrite):
        raise RaysadError(f"{folder} holds an interrupted run. Pass --resume, or --overwrite.")
    yield run
    with suppress(OSError):
        run.remove()


@contextmanager
def tensorboard(folder: File) -> Iterator["SummaryWriter"]:
    """Logs on this machine can be watched as they grow. Others are sent when the block ends."""
    from torch.utils.tensorboard import SummaryWriter

    with tempfile.TemporaryDirectory(prefix="raysad-") as scratch:
        place = folder.path if folder.is_local else scratch
        log.info("To watch: tensorboard --logdir %s", folder if folder.is_local else scratch)
        try:
            with SummaryWriter(place, flush_secs=10) as board:
                yield board
        finally:
            for file in Path(scratch).iterdir():
                (folder / file.name).write(file.read_bytes())


def write_state(state: TrainingState, folder: Path) -> None:
    safetensors.save_file(state.weights, folder / "weights.safetensors")
    safetensors.save_file(state.moments, folder / "moments.safetensors")
    (folder / "reached.json").write_text(json.dumps(state.reached))


def read_state(folder: Path) -> TrainingState:
    weights, moments = (
        safetensors.load_file(folder / f"{name}.safetensors") for name in ("weights", "moments")
    )
    return TrainingState(
        weights, moments, Reached(*json.loads((folder / "reached.json").read_text()))
    )
