"""Private compile caches, so that a benchmark neither uses nor harms the user's own."""

import re
from pathlib import Path


def forget_models(cache):
    """Delete the code of every model and keep the kernels. Gives the number of routines deleted."""
    routines = []
    for source in list(Path(cache).glob("*/ppl_mh_generated_*.py")):
        for name in re.findall(r"^def (\w+)\(", source.read_text(), re.MULTILINE):
            entries = source.parent.glob(f"{name}_{'?' * 32}*.bin")
            routines += [entry.unlink() for entry in list(entries)]
        source.unlink()
    return len(routines)
