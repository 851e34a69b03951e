"""What a study searches over."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from pydantic import Field, ValidationError

from raysad.configuration import Section, first_problem
from raysad.errors import RaysadError
from raysad.pose.settings import PoseSettings

PREFIX, SPACE = "tune.", "tune.space."


class Range(Section):
    low: int | float
    high: int | float
    log: bool = False


class Search(Section):
    space: dict[str, Range | list[Any]]
    """For each setting, a range or a list of choices."""
    trial_share: float = Field(0.5, gt=0, le=1)
    """A trial's steps, as a share of the full length."""
    grid: list[dict[str, Any]] = Field(default_factory=list)
    """Changes to try, each to the end, in place of a search."""


DEFAULT_SPACE: dict[str, Any] = {
    "train.forecast_weight": {"low": 0.001, "high": 1.0, "log": True},
    "train.puzzle_weight": {"low": 0.01, "high": 10.0, "log": True},
    "network.regions": {"low": 2, "high": 8},
    "network.neighbours": {"low": 2, "high": 10},
}


def split_changes(changes: Mapping[str, Any]) -> tuple[dict[str, Any], Search]:
    """The changes to the detector's settings, and the search that the rest describe."""
    own = {name: value for name, value in changes.items() if not name.startswith(PREFIX)}
    # A setting that the user fixes is not searched.
    space = defaultdict(
        dict, {name: dict(each) for name, each in DEFAULT_SPACE.items() if name not in own}
    )
    others = {}
    for key, value in changes.items():
        name, _, bound = key.removeprefix(SPACE).rpartition(".")
        if key.startswith(SPACE) and bound in Range.model_fields:
            space[name][bound] = value
        elif key.startswith(SPACE):
            space[key.removeprefix(SPACE)] = value
        elif key.startswith(PREFIX):
            others[key.removeprefix(PREFIX)] = value
    try:
        return own, Search(
            space={name: each for name, each in space.items() if each is not None}, **others
        )
    except (ValidationError, TypeError) as error:
        problem = (
            first_problem(error) if isinstance(error, ValidationError) else "space: name a setting."
        )
        raise RaysadError(f"Bad setting tune.{problem}") from None


def check(search: Search, settings: PoseSettings) -> None:
    """Try every extreme now, rather than fail in the middle of the study."""
    if not search.space and not search.grid:
        raise RaysadError("tune.space is empty: there is nothing to search.")
    for changes in search.grid:
        settings.changed(changes)
    for name, each in search.space.items():
        if not each or (
            isinstance(each, Range)
            and not (each.low < each.high and (each.low > 0 or not each.log))
        ):
            raise RaysadError(
                f"tune.space.{name} needs choices, or low < high, and low > 0 with log."
            )
        for value in [each.low, each.high] if isinstance(each, Range) else each:
            settings.changed({name: value})
