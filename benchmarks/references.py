"""The reference answers: PROBLEM/reference.json gives moments by name, as in "theta[3]"."""

import json
from pathlib import Path


def read_reference(folder):
    return json.loads((Path(folder) / "reference.json").read_text())["parameters"]


def variables(reference):
    return list(dict.fromkeys(name.partition("[")[0] for name in reference))


def elements(posterior, names):
    """The name of every element of these variables."""
    import numpy as np

    return [
        f"{name}[{','.join(map(str, position))}]" if position else name
        for name in names
        for position in np.ndindex(np.shape(posterior[name])[2:])
    ]


def element_draws(posterior, name):
    """One parameter's draws[chain, draw]; subscripts are positions."""
    import numpy as np

    variable, _, subscript = name.rstrip("]").partition("[")
    position = [int(k) for k in subscript.split(",") if k]
    return np.asarray(posterior[variable])[:, :, *position]
