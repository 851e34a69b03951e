"""Typed settings, built from a recipe and the user's changes to it."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from raysad.errors import RaysadError


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    def flat(self) -> dict[str, Any]:
        """Every setting under its dotted name."""
        return dict(flatten(self.model_dump()))

    def changed(self, changes: Mapping[str, Any]) -> Self:
        """A copy with `changes`, whose keys may be nested or dotted."""
        values, known = self.model_dump(), self.flat()
        for name, value in flatten(changes):
            if name not in known:
                raise RaysadError(f"Unknown setting '{name}'. {_suggest(name, list(known))}")
            *parents, leaf = name.split(".")
            section = values
            for parent in parents:
                section = section[parent]
            section[leaf] = value
        try:
            return self.model_validate(values)
        except ValidationError as error:
            raise RaysadError(f"Bad setting {first_problem(error)}") from None


def flatten(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def first_problem(error: ValidationError) -> str:
    problem = error.errors()[0]
    return f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}.".removeprefix(": ")


def _suggest(name: str, known: list[str]) -> str:
    leaf = name.rpartition(".")[2]
    close = [other for other in known if other.endswith(f".{leaf}")]
    close = close or get_close_matches(name, known, n=1)
    return f"Did you mean '{close[0]}'?" if close else "docs/settings.md lists them all."
