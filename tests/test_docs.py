import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
RECIPES = ROOT / "docs/recipes.md"
SCRIPTS = dict(
    re.findall(r"^## ([^\n]*).*?^```python\n(.*?)^```", RECIPES.read_text("utf-8"), re.MULTILINE | re.DOTALL)
)


def examples_of(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)


def run(script, folder):
    # With -c there is no main script for a cluster's workers to import again.
    done = subprocess.run([sys.executable, "-c", script], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.large
@pytest.mark.parametrize(
    "page", [page for page in PAGES if examples_of(page) and page != RECIPES], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run_in_order(device, page, tmp_path):
    run("\n".join(examples_of(page)), tmp_path)


@pytest.mark.large
@pytest.mark.parametrize("title", [title for title, script in SCRIPTS.items() if "import torch" not in script])
def test_a_recipe_runs_by_itself(device, title, tmp_path):
    run(SCRIPTS[title], tmp_path)


@pytest.mark.large
def test_the_recipe_for_torch_runs(torch, tmp_path):
    run(SCRIPTS["A Point Transformer step"], tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        file = page.parent / target if target else page
        assert file.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", file.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
