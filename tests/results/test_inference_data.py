import os
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr

from ppl_mh import ModelError
from ppl_mh.results.inference_data import (
    add_group,
    check_writable,
    from_groups,
    load,
    save,
    to_groups,
)
from tests.results.synthetic import ar1, fit, group

pytestmark = pytest.mark.filterwarnings(r"ignore:\s*ArviZ is undergoing")


@pytest.fixture
def groups():
    x = ar1(np.random.default_rng(0), 0, (2, 50, 2))
    return {
        "posterior": group({"seed": "1"}, θ=x).assign_coords(θ_dim_0=["ST LOUIS", "é"]),
        "warmup_posterior": group(θ=x[:, :7]),
        "sample_stats": group(diverging=x[..., 0] > 1, tree_depth=np.ones((2, 50), "i1")),
        "sampler_state": xr.Dataset({"rng": ("word", np.array([2**64 - 1], "u8"))}),
        "constant_data": xr.Dataset(attrs={"only": "attributes"}),
    }


def run(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_groups_are_not_copied(groups):
    back = to_groups(from_groups(groups))
    assert back.keys() == groups.keys()
    assert np.shares_memory(back["posterior"]["θ"].values, groups["posterior"]["θ"].values)


def test_round_trip_leaves_the_file_closed(groups, tmp_path):
    save(from_groups(groups), tmp_path / "fit.nc")
    loaded = load(tmp_path / "fit.nc")
    (tmp_path / "fit.nc").write_bytes(b"")
    for name, dataset in groups.items():
        xr.testing.assert_identical(to_groups(loaded)[name], dataset)
    assert loaded["sample_stats"]["diverging"].dtype == bool
    assert list(tmp_path.iterdir()) == [tmp_path / "fit.nc"]


def test_arviz_reads_our_objects_and_files(groups, tmp_path):
    import arviz as az

    idata = from_groups(groups)
    save(idata, tmp_path / "fit.nc")
    for source in (idata, az.from_netcdf(tmp_path / "fit.nc")):
        assert list(az.summary(source).index) == ["θ[ST LOUIS]", "θ[é]"]


@pytest.mark.parametrize("name", ["log_prior", "posterior", "warmup_posterior"])
def test_add_group_replaces_in_place(groups, name):
    idata = from_groups(groups)
    for variable in "ab":
        assert add_group(idata, name, group(**{variable: np.zeros((3, 4))})) is idata
    assert list(idata[name].data_vars) == ["b"]
    assert to_groups(idata).keys() == groups.keys() | {name}


def test_bad_files_are_named(tmp_path):
    (tmp_path / "text.nc").write_text("a,b\n1,2\n")
    xr.Dataset({"y": ("i", [1.0])}).to_netcdf(tmp_path / "plain.nc", engine="h5netcdf")
    for name in ("missing.nc", "text.nc", "plain.nc"):
        with pytest.raises(ModelError, match=name):
            load(tmp_path / name)


def test_check_writable(tmp_path):
    check_writable(tmp_path / "fit.nc")
    assert not list(tmp_path.iterdir())
    for path in (tmp_path, tmp_path / "missing" / "fit.nc", tmp_path / ("x" * 300)):
        with pytest.raises(ModelError, match="cannot write"):
            check_writable(path)


@pytest.mark.parametrize("room", [2000, 500_000])
def test_a_full_disk_keeps_the_old_file(tmp_path, room):
    path = tmp_path / "fit.nc"
    save(fit(x=np.ones((1, 4))), path)
    old = path.read_bytes()
    result = run(f"""
import resource, numpy as np, ppl_mh
from ppl_mh.results.inference_data import save
from tests.results.synthetic import fit
idata = fit(x=np.ones((4, 100_000)))
resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))
try:
    save(idata, {str(path)!r})
except ppl_mh.ModelError as error:
    print(error)
""")
    assert (result.returncode, result.stderr) == (0, "")
    assert "cannot write" in result.stdout
    assert path.read_bytes() == old
    assert list(tmp_path.iterdir()) == [tmp_path / "fit.nc"]


@pytest.mark.parametrize("cache", ["new", "file/cannot-exist"])
def test_arviz_is_quiet_whatever_its_cache(tmp_path, cache):
    import matplotlib

    (tmp_path / "file").touch()
    result = run(
        "from ppl_mh.results.inference_data import from_groups; from_groups({})",
        XDG_CACHE_HOME=str(tmp_path / cache),
        MPLCONFIGDIR=matplotlib.get_cachedir(),
    )
    assert (result.returncode, result.stderr) == (0, "")
