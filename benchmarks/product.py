"""ppl_mh on one problem's spec file, unchanged."""

from benchmarks import harness


def build(folder, _variants, _scratch):
    import ppl_mh as mh

    model = mh.load(folder / "model.toml")

    def run(seed):
        idata = model.sample(harness.DRAWS, chains=harness.CHAINS, seed=seed, threads=1)
        posterior = idata["posterior"]
        return {"draws": posterior, "sample_s": float(posterior.attrs["sampling_time"])}

    return run


if __name__ == "__main__":
    harness.main("ppl_mh", build)
