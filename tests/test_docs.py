import re
from pathlib import Path

import pytest
import yaml

from raysad.crowds import settings as crowds
from raysad.pose import settings as pose

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


@pytest.mark.parametrize(("part", "recipes"), [(1, pose.RECIPES), (2, crowds.RECIPES)])
def test_the_settings_page_gives_both_recipes(part, recipes):
    text = (ROOT / "docs/settings.md").read_text().split("\n## ")[part]
    rows = re.findall(r"^\| `([\w.]+)` \|(.*?)\|(.*?)\|", text, re.MULTILINE)
    assert {name: yaml.safe_load(own) for name, own, _ in rows} == recipes["default"].flat()
    paper = {name: yaml.safe_load(other.strip() or own) for name, own, other in rows}
    assert paper == recipes["paper"].flat()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]
