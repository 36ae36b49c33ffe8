import base64
import json
import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pytest
import xarray as xr

from ppl_mh import ModelError, diagnose, plot_burn_in, report
from ppl_mh.results.inference_data import from_groups
from ppl_mh.results.mathml import mathml
from tests.results.synthetic import ar1, fit, group, marginals_of

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
MARKUP = r"<script>$\nope{$ & 東京"


class Page(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = [], [], ""
        self.feed(source)
        images = re.findall(r"base64,([^\"]+)", source)
        self.figures = [ElementTree.fromstring(base64.b64decode(image)) for image in images]

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes += attributes

    def handle_data(self, text):
        self.text += text


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def page(tmp_path):
    return lambda idata: Page(report(idata, tmp_path / "fit.html").read_text(encoding="utf-8"))


def test_a_full_page_keeps_text_as_text(rng, page):
    derivation = dict.fromkeys(["unknown", "text", "step", "reason"], MARKUP)
    attrs = dict.fromkeys(["seed", "model", "plan"], MARKUP) | {
        "derivations": json.dumps([derivation | {"latex": r"\frac{a}{b} \text{<script>}"}]),
        "model_latex": json.dumps([r"x \sim y"]),
    }
    y = rng.normal(size=(4, 100, 30))
    groups = {
        "posterior": group(attrs, a=ar1(rng, 0.9, (4, 200, 1))).assign_coords(a_dim_0=[MARKUP]),
        "marginals": marginals_of(MARKUP, rng.dirichlet([9, 9, 9], (4, 12, 12))),
        "posterior_predictive": group(y=y, z=y > 0),
        "observed_data": group(y=y, z=y > 0).isel(chain=0, draw=0),
    }
    result = page(from_groups(groups))
    assert "script" not in result.tags
    assert result.tags.count("math") == 2
    assert "mfrac" in result.tags
    assert "Not converged" in result.text
    assert f"a[{MARKUP}]" in result.text
    assert all(v.startswith("data:") for key, v in result.attributes if key in ("src", "href"))
    assert len(result.figures) == 4
    assert result.figures[0].find(".//{*}image") is not None
    assert f"a[{MARKUP}]" in "".join(result.figures[2].itertext())


@pytest.mark.parametrize(
    "latex",
    [
        r"\text{</math><img src=x>}",
        r"\text{&lt;img src=x&gt;}",
        r"\href{page.html}{x}",
        r"\style{position:fixed}{x}",
        r'\hspace{1" onclick="x}',
        r"\newcommand{\a}{\a\a}\a",
        r"\frac{<img>",
        "{" * 3000,
    ],
    ids=range(8),
)
def test_latex_cannot_add_markup(latex):
    result = Page(mathml(latex))
    assert result.tags
    assert all(tag == "code" or tag.startswith("m") for tag in result.tags)
    assert {key for key, _ in result.attributes} <= {"display", "width"}


def test_thousands_of_unknowns_stay_short(rng, page):
    result = page(fit(a=rng.normal(size=(4, 500, 3000)), sigma=ar1(rng, 0, (4, 500))))
    assert result.tags[: result.tags.index("details")].count("tr") == 26
    assert result.text.index("sigma") < result.text.index("more rows")


def test_awkward_draws(rng, page):
    x = ar1(rng, 0, (1, 120))
    odd = {"nan": x * np.nan, "inf": np.where(x > 0, np.inf, x), "same": 0 * x, "huge": 1e307 * x}
    attrs = {"derivations": "not JSON", "sampling_time": "long", "model": np.arange(3)}
    posterior = group(attrs, flag=x > 0, offset=1e15 + x, **odd)
    assert len(page(from_groups({"posterior": posterior})).figures) == 2
    assert "too short" in page(fit(x=x[:, :2])).text
    assert "no draws" in page(from_groups({"posterior": xr.Dataset()})).text


@pytest.mark.parametrize("sites", [(), (5,), (40,), (3, 4, 5)])
def test_marginals_of_any_shape(rng, page, sites):
    kept = marginals_of("s", rng.dirichlet([5, 5], (4, *sites)))
    kept["h_mean"] = kept["h_variance"] = kept["s"].isel(s_level=0)
    last = xr.Dataset({"s": kept["h_mean"] > 0.5})
    assert len(page(from_groups({"marginals": kept, "last": last})).figures) == 1


def test_burn_in_plot_marks_the_point(rng):
    x, y = ar1(rng, 0.9, start=100), ar1(rng, 0)
    groups = {"warmup_posterior": group(x=x[:, :20]), "posterior": group(x=x[:, 20:], y=y[:, 20:])}
    idata = from_groups(groups)
    assert len(plot_burn_in(idata).axes) == 6
    trace, means, rhats = plot_burn_in(idata, "x").axes
    assert trace.lines[0].get_ydata()[0] == 100
    assert means.lines[0].get_ydata()[-1] == pytest.approx(x[0].mean())
    assert rhats.lines[0].get_ydata()[0] > rhats.lines[0].get_ydata()[3]
    assert rhats.lines[-1].get_xdata()[0] == 20 + diagnose(idata).burn_in > 20
    plt.close("all")
    with pytest.raises(ModelError, match="no variable z; it has x, y"):
        plot_burn_in(idata, ["z"])
