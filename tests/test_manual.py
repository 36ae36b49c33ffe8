"""The code in the README and the docs runs, and every example model converges."""

import re
import shutil
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt
import pytest

import ppl_mh as mh

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODELS = sorted((ROOT / "models").glob("*.toml"))

pytestmark = pytest.mark.filterwarnings("error::ppl_mh.ConvergenceWarning")


def blocks(page):
    """Each block of Python, padded so that a traceback gives the page's line numbers."""
    text = page.read_text(encoding="utf-8")
    for block in re.finditer(r"^```python\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        yield "\n" * text.count("\n", 0, block.start(1)) + block[1]


@pytest.mark.parametrize("page", [p for p in PAGES if any(blocks(p))], ids=lambda p: p.name)
def test_a_page_runs(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "models", tmp_path / "models")
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    namespace = {"__name__": "__main__"}
    for block in blocks(page):
        exec(compile(block, page, "exec"), namespace)
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda p: p.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("path", MODELS, ids=lambda p: p.name)
def test_a_model_converges(path):
    model = mh.load(path)
    assert str(model.explain())
    assert mh.diagnose(model.sample(seed=1)).converged
