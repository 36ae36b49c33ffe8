import numpy as np
import pandas as pd
import pytest

import ppl_mh as mh
from tests.predictive.made import assert_mean, assert_moments, fixed, flat, posterior

NAN = np.nan
TEXT = """m ~ Normal(0, 1); tau ~ HalfNormal(1); a[j] ~ Normal(m, tau); b ~ Normal(0, 1)
          mu[i] = a[g[i]] + b*x[i]; y[i] ~ Normal(mu[i], 0.5)"""
ROWS = pd.DataFrame({"g": ["u", "v", "w", "u"], "x": [0.0, 1, 2, 3], "y": [0.0, NAN, 1, 2]})


def fit(labels=("u", "v", "w")):
    return fixed(coords={"g": list(labels)}, a=(["g"], [10, 20, 30]), m=-5, tau=2, b=1)


def predicted(model, idata, data, name="y", **options):
    return flat(model.predict(idata, data, seed=1, **options)["predictions"][name])


@pytest.fixture(scope="module")
def model():
    return mh.Model(TEXT, ROWS)


def test_replicates_follow_each_draw(model):
    b = np.linspace(-50, 50, 20_000)
    idata = posterior(a=np.zeros((len(b), 3)), b=b)
    y = flat(model.predict(idata, seed=1)["posterior_predictive"]["y"])
    noise = y - b[:, None] * ROWS.x.values
    assert_moments(noise, 0, 0.25)
    assert_mean(noise[:, 1:] * noise[:, :-1], 0)
    for seed in (1, 2):
        again = flat(model.predict(idata, seed=seed)["posterior_predictive"]["y"])
        assert np.array_equal(again, y) == (seed == 1)


def test_new_rows_are_matched_by_label(model):
    idata, new = fit(), pd.DataFrame({"x": [1, 2], "g": ["w", "v"]}, index=["one", "two"])
    assert_moments(predicted(model, idata, new), [31, 22], 0.25)
    assert np.all(idata["predictions"]["mu"].loc[:, :, "two"] == 22)
    assert list(idata["predictions_constant_data"]["x"]) == [1, 2]


def test_an_unseen_label_is_drawn_once_for_all_its_rows(model):
    new = {"x": [0, 1, 0, 0], "g": ["aa", "aa", "v", "x"], "y": [7, 7, 7, 7]}
    with pytest.raises(mh.ModelError, match=r"never saw g 'aa', 'x'.*new_levels"):
        model.predict(fit(), new)
    y = predicted(model, fit(), new, new_levels="draw")
    assert_moments(y, [-5, -4, 20, -5], [4.25, 4.25, 0.25, 4.25])
    assert_mean((y[:, :1] + 5) * (y[:, 1:] - [-4, 20, -5]), [4, 0, 0])


def test_whole_numbers_are_labels_too():
    model = mh.Model(TEXT, ROWS.assign(g=[3, 7, 9, 3]))
    y = predicted(model, fit([3, 7, 9]), {"x": [0, 0], "g": [9, 1]}, new_levels="draw")
    assert_mean(y, [30, -5])


def test_positions_and_a_stated_length():
    data = [ROWS.assign(g=[0, 1, 2, 0]), {"J": 3, "N": 4}]
    model = mh.Model(TEXT, data, indices={"j": "J", "i": "N"})
    assert_mean(predicted(model, fit(), {"x": [0], "g": [2]}), 30)
    new = {"x": [0, 0], "g": [3, 1], "J": 4}
    with pytest.raises(mh.ModelError, match="never saw j 3"):
        model.predict(fit(), new)
    assert_mean(predicted(model, fit(), new, new_levels="draw"), [-5, 20])


def test_data_about_the_groups_is_joined_by_label():
    text = "b ~ Normal(0, 1); a[j] ~ Normal(b*u[j], 1); y[i] ~ Normal(a[g[i]] + u[g[i]], 1)"
    model = mh.Model(text, [ROWS, {"u": {"w": 3, "v": 2, "u": 1}}])
    with pytest.raises(mh.ModelError, match="must give u for 'new'"):
        model.predict(fit(), {"g": ["new"]}, new_levels="draw")
    table = pd.DataFrame({"g": ["v", "new", "new"], "u": [2, 8, 8]})
    for new in (table, {"g": list(table.g), "u": {"new": 8}}):
        assert_mean(predicted(model, fit(), new, new_levels="draw"), [22, 16, 16])
    with pytest.raises(mh.ModelError, match="two values for one label"):
        model.predict(fit(), table.assign(u=[2, 8, 9]), new_levels="draw")


def test_summaries_keep_their_fitted_values():
    text = """a[j] ~ Normal(0, 1); centre = Sum(x[i], i)/Sum(1, i)
              y[i] ~ Normal(a[g[i]] - Sum(a[j], j)/3 + x[i] - centre, 1)"""
    assert_mean(predicted(mh.Model(text, ROWS), fit(), {"g": ["w"], "x": [100]}), 108.5)
    inline = mh.Model("b ~ Normal(0, 1); y[i] ~ Normal(b*(x[i] - Sum(x[n], n)/4), 1)", ROWS)
    with pytest.warns(UserWarning, match="sums x over the new rows") as caught:
        inline.predict(fit(), {"x": [1, 2]})
    assert caught[0].filename == __file__


def test_columns_of_a_matrix_are_matched_by_label():
    X = pd.DataFrame({"p": [1, 2], "q": [3, 4]})
    model = mh.Model(
        "b[k] ~ Normal(0, 1); y[i] ~ Normal(Sum(b[k]*X[i,k], k), 1)", {"X": X, "y": [0, 1]}
    )
    assert_mean(predicted(model, fixed(b=[1, 10]), {"X": X[["q", "p"]][:1]}), 31)
    with pytest.raises(mh.ModelError, match="k has length 1"):
        model.predict(fixed(b=[1, 10]), {"X": [[1]]})


def test_the_states_of_new_rows_are_drawn_afresh():
    text = "p ~ Beta(1, 1); z[i] ~ Bernoulli(q[i]); y[i,j] ~ Bernoulli(z[i]*p)"
    model, idata = mh.Model(text, {"q": [0.5, 0.5], "y": [[1, 0], [1, 1]]}), fixed(p=0.5, z=[1, 1])
    y = predicted(model, idata, {"q": [0.2, 0.6]})
    assert y.dtype.kind == "i"
    assert_mean(y, [[0.1], [0.3]])
    assert_mean(y.prod(2), [0.05, 0.15])


def test_a_series_is_continued_through_its_gaps():
    text = """h[0] ~ Normal(0, 1); h[t] ~ Normal(h[t-1], 1)
              y[t] ~ Normal(h[t] + y[t-1]/2, 1) where t > 0"""
    model, idata = mh.Model(text, {"y": [2, NAN, 4]}), fixed(h=[0, 1, 3], y_unobserved=[6])
    y = predicted(model, idata, {"y": [2, NAN, 4, NAN, NAN]})
    assert_moments(y, [2, 2, 6, 5, 5.5], [0, 1, 1, 2, 1.5**2 + 1 + 0.25 + 1])


def test_a_gaussian_process_is_conditioned_on_the_fitted_rows():
    text = "s ~ HalfNormal(1); y[i] ~ MvNormal(0, s*exp(-Abs(x[i] - x[j])))"
    model, x, y = mh.Model(text, {"x": [0, 1], "y": [1, 2]}), np.array([0, 1, 0.4, 2]), [1, 2]
    C = 3 * np.exp(-abs(x[:, None] - x))
    gain = np.linalg.solve(C[:2, :2], C[:2, 2:]).T
    found = predicted(model, fixed(s=3), {"x": x, "y": [*y, NAN, NAN]})
    assert_moments(found[:, 2:], gain @ y, np.diag(C[2:, 2:] - gain @ C[:2, 2:]))
    with pytest.raises(mh.ModelError, match="give the fitted rows"):
        model.predict(fixed(s=3), {"x": [5]})
    with pytest.raises(mh.ModelError, match="must come after"):
        model.predict(fixed(s=3), {"x": x, "y": [*y, NAN, 1]})


def test_a_new_group_of_correlated_effects_and_new_counts():
    text = """r ~ Uniform(0, 1); e[j,k] ~ MvNormal(0, [[1, r], [r, 1]])
              y[i] ~ Normal(e[g[i],0] + e[g[i],1], 1); c[i,n] ~ Multinomial(size[i], [r, 1 - r])"""
    model = mh.Model(text, {"g": ["u"], "y": [0], "size": [2], "c": [[1, 1]]})
    idata = fixed(r=0.25, e=[[1, 2]])
    y = predicted(model, idata, {"g": ["u", "n"], "size": [4, 8]}, new_levels="draw")
    assert_moments(y, [3, 0], [1, 3.5])
    assert_mean(flat(idata["predictions"]["c"]), [[1, 3], [2, 6]])


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"g": ["u"] * 4, "X": [1] * 4}, "need x as well; did you mean X"),
        ({"g": ["u"], "x": [1, 2]}, "two lengths"),
        ({"g": [1], "x": [1]}, "text"),
        ({"g": ["u"], "x": [NAN]}, "x has a gap"),
        ({"g": ["u"], "x": 1}, "x has 0 axes"),
        ({"g": [], "x": []}, "no rows"),
        ({"b": 0}, "b, which is not data"),
        ({"other": [1]}, "none of the model's names"),
    ],
)
def test_bad_new_data(model, new, message):
    with pytest.raises(mh.ModelError, match=message):
        model.predict(fit(), new)


def test_refusals(model):
    with pytest.raises(mh.ModelError, match="new_levels must be"):
        model.predict(fit(), new_levels="zero")
    with pytest.raises(mh.ModelError, match="lacks g 'w'"):
        model.predict(fit("uvx"))
    with pytest.raises(mh.ModelError, match="nothing to predict"):
        mh.Model(logp="-b^2").predict(fit())
    counts = mh.Model("b ~ Normal(0, 1); y[i] ~ Poisson(b*x[i])", {"x": [1], "y": [1]})
    with pytest.raises(mh.ModelError, match=r"Poisson.* cannot be satisfied"):
        counts.predict(fit(), {"x": [-1]})
