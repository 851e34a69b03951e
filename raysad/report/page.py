"""One HTML file that opens offline: a template, with its style, script and data inside."""

from pathlib import Path
from typing import Any

import jinja2

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("raysad.report", "assets"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}


def write_page(template: str, path: Path, **values: Any) -> None:
    path.write_text(_TEMPLATES.get_template(template).render(values), encoding="utf-8")
