import numpy as np

import ppl_mh as mh


def test_traces_and_marginals_are_those_of_the_draws():
    text = """
    s[i,j] in FiniteSet(-100, 0, 100)
    wrapped = Sum(s[i,j]*(s[(i+1) % M, j] + s[i, (j-2) % N]), i, j)
    mixed = Sum(J*(s[i,j] == s[i,j+1]) - 0.3*Abs(s[i,j]), i, (j, 0, N-2))
    mirrored = Sum(s[i,j] == s[i, (N - j) % N], i, j)
    cubes = Sum(s[i,j]*s[i,j]*s[i,j], i, j)
    bright = Sum(s[i,j] + 100, i, j)
    angles = Sum(J*cos(s[i,j] - 2*s[i, (j+1) % N]) + exp(b*s[i,j]/100), i, j)
    weighted = Sum(s[i,j]*s[i, (j+1) % N]/(j + 1.5) + log(j + 101 + s[i,j]), i, j)
    guarded = Sum((s[i,j] > 0)*log(s[i,j]), i, j)
    sparse = Sum(A[i,j]*s[i,j]*s[i, (j+1) % N], i, j)
    b ~ Normal(0, 1)
    """
    A = np.random.default_rng(0).normal(-2, 1, (5, 401)).clip(0)
    data, indices = {"M": 5, "N": 401, "J": 0.7, "A": A}, {"i": "M", "j": "N"}
    model = mh.Model(text, data, logp="mixed/100 + bright/200", indices=indices)
    options = {"chains": 1, "seed": 1, "check": False}
    posterior = model.sample(5, keep={"s": "draws"}, **options).posterior
    s = posterior["s"].values[0].astype(int)
    b, j = posterior["b"].values[0, :, None, None], np.arange(401)
    terms = {
        "wrapped": s * (np.roll(s, -1, 1) + np.roll(s, 2, 2)),
        "mixed": 0.7 * (s[..., :-1] == s[..., 1:]) - 0.3 * abs(s[..., :-1]),
        "mirrored": s == np.roll(s[..., ::-1], 1, 2),
        "cubes": s**3,
        "bright": s + 100,
        "angles": 0.7 * np.cos(s - 2 * np.roll(s, -1, 2)) + np.exp(b * s / 100),
        "weighted": s * np.roll(s, -1, 2) / (j + 1.5) + np.log(j + 101 + s),
        "sparse": A * s * np.roll(s, -1, 2),
        "guarded": (s > 0) * np.log(100),
    }
    for name, values in terms.items():
        np.testing.assert_allclose(posterior[name].values[0], values.sum((1, 2)), rtol=1e-12)
    marginals = model.sample(5, keep={"s": "marginals"}, **options).marginals["s"].values[0]
    np.testing.assert_allclose(marginals, (s[..., None] == [-100, 0, 100]).mean(0), rtol=1e-6)
