"""Settings as users give them: a YAML or JSON file, single changes, and a seed."""

from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import yaml

from raysad.configuration import Section, flatten
from raysad.errors import RaysadError
from raysad.io.files import File, PathLike

Settings = TypeVar("Settings", bound=Section)


def parse_assignments(assignments: Iterable[str]) -> dict[str, Any]:
    changes = {}
    for assignment in assignments:
        name, equals, value = assignment.partition("=")
        if not equals or not value.strip():
            raise RaysadError(
                f"--set takes KEY=VALUE, such as train.steps=500, not '{assignment}'."
            )
        changes[name.strip()] = _parse(value, f"--set {assignment}")
    return changes


def read_config(config: PathLike | None) -> dict[str, Any]:
    if config is None:
        return {}
    file = File.at(config)
    content = _parse(file.text(), str(file)) or {}
    if not isinstance(content, dict):
        raise RaysadError(f"{file} must map settings to values, such as 'seed: 1'.")
    return content


def gather_changes(
    config: PathLike | None, settings: Mapping[str, Any] | None, options: Mapping[str, Any]
) -> dict[str, Any]:
    """Each source overrules those before it. An option that is None was not given."""
    given = {name: value for name, value in options.items() if value is not None}
    return dict(flatten(read_config(config))) | dict(flatten(settings or {})) | given


def from_recipe(
    recipes: Mapping[str, Settings], changes: Mapping[str, Any]
) -> tuple[str, Settings]:
    """The recipe that `changes` names, and its settings after the other changes."""
    rest = dict(changes)
    name = str(rest.pop("recipe", "default"))
    if name not in recipes:
        raise RaysadError(f"Unknown recipe '{name}'. Choose {' or '.join(recipes)}.")
    return name, recipes[name].changed(rest)


def _parse(text: str, source: str) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise RaysadError(
            f"{source} is not valid YAML: {' '.join(str(error).split())[:200]}"
        ) from None
