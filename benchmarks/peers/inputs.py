"""The problems' data, prepared by hand as the peers like it."""

import csv
import json


def load(folder):
    """The variables as arrays, plus a design matrix X (Xc: centred) where one is needed."""
    import numpy as np

    if folder.name == "occupancy":
        with (folder / "sites.csv").open() as file:
            sites = list(csv.DictReader(file))
        visits = [[site[f"y{j}"] for j in range(1, 5)] for site in sites]
        return {  # the visits to a site add up to one binomial count
            "S": len(sites),
            "elevation": np.array([float(site["elevation"]) for site in sites]),
            "visits": np.array([row.count("0") + row.count("1") for row in visits]),
            "seen": np.array([row.count("1") for row in visits]),
        }
    raw = json.loads((folder / "data.json").read_text())
    d = {k: np.asarray(v) if isinstance(v, list) else v for k, v in raw.items()}
    if folder.name == "kidiq":
        columns = [d["mom_hs"], d["mom_iq"]]
    elif folder.name == "radon":
        columns = [d["log_uppm"], d["floor_measure"]]
    elif folder.name == "wells":
        far, dose = (d["dist"] - d["dist"].mean()) / 100, d["arsenic"] - d["arsenic"].mean()
        columns = [far, dose, far * dose, d["assoc"], d["educ"] / 4]
    elif folder.name == "seeds":
        columns = [d["x1"], d["x2"], d["x1"] * d["x2"]]
    else:
        return d
    d["X"] = np.column_stack(columns).astype(float)
    d["Xmean"] = d["X"].mean(0)
    d["Xc"] = d["X"] - d["Xmean"]
    return d


def radon_cells(d):
    """Sufficient statistics made by hand: one row per distinct (county, predictors)."""
    import numpy as np

    keys, y = np.column_stack([d["county_idx"] - 1, d["X"]]), d["log_radon"]
    cells, which, n = np.unique(keys, axis=0, return_inverse=True, return_counts=True)
    ybar = np.bincount(which, y) / n
    return cells[:, 0].astype(int), cells[:, 1:], 1.0 * n, ybar, ((y - ybar[which]) ** 2).sum()


def ordinal_design(d):
    """Rows r such that the likelihood is Π expit(r·[beta, cut]), up to the gaps; and the counts."""
    import numpy as np

    X, y, cut = d["X"], d["y"], np.eye(d["y"].max())
    below, above = y < len(cut), y > 0
    rows = [[-X[below], cut[y[below]]], [X[above], -cut[y[above] - 1]]]
    return np.block(rows), 1.0 * np.bincount(y)


def car_structure(d):
    """The edges, and the eigenvalues that give the determinant of D - rho W."""
    import numpy as np

    scaled = d["W"] / np.sqrt(np.outer(d["degree"], d["degree"]))
    return np.nonzero(np.triu(d["W"])), np.linalg.eigvalsh(scaled)


def word_counts(d):
    import numpy as np

    counts = np.zeros((d["document"].max() + 1, d["word"].max() + 1))
    np.add.at(counts, (d["document"], d["word"]), 1)
    return counts
