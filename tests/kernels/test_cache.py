import os
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ppl_mh
from ppl_mh.kernels import cache

HELPER = """
from ppl_mh.kernels.maths import floor
from ppl_mh.kernels.native import compiled, kernel
from ppl_mh.kernels.special import erf

@compiled
def whole(x):
    return floor(x) + erf(0.0) + 0

@kernel("float64()")
def nothing():
    return 0.0
"""
PROGRAM = '''
import logging, sys
import numpy as np
from ppl_mh.kernels import cache
import helper

logging.basicConfig(stream=sys.stdout, level=logging.INFO, format="%(message)s")
whole = helper.whole(2.5)
module = cache.load_source("""
from ppl_mh.kernels.maths import sqrt
from ppl_mh.kernels.native import routine
from ppl_mh.kernels.special import erfc
from helper import nothing
@routine
def f(A, a, b):
    return sqrt(a) + erfc(b) + nothing()
""")
print(whole, module.f(np.zeros(1, np.int64), 9, 0))
'''
ANSWER = "2.0 4.0"


def start(folder, cache_folder="cache"):
    return subprocess.Popen(
        [sys.executable, "-B", "-c", PROGRAM],
        cwd=folder,
        env=os.environ
        | {"PPL_MH_CACHE": str(folder / cache_folder), "TMPDIR": str(folder / "tmp")},
        stdout=subprocess.PIPE,
        text=True,
    )


def finish(process):
    output = process.communicate(timeout=120)[0]
    assert process.returncode == 0
    return output.splitlines()


def entries(folder):
    return {path: path.stat().st_ino for path in folder.glob("cache/*/*.bin")}


@pytest.fixture(scope="module")
def filled(tmp_path_factory):
    """A copy of the package, with a cache that two processes filled at once."""
    folder = tmp_path_factory.mktemp("filled")
    shutil.copytree(Path(ppl_mh.__file__).parent, folder / "ppl_mh")
    (folder / "helper.py").write_text(HELPER)
    (folder / "tmp").mkdir()
    for process in [start(folder), start(folder)]:
        assert finish(process)[-1] == ANSWER
    return folder


@pytest.fixture
def folder(filled, tmp_path):
    return shutil.copytree(filled, tmp_path / "copy")


def test_a_later_process_compiles_nothing(folder):
    before = entries(folder)
    assert finish(start(folder)) == [ANSWER]
    assert entries(folder) == before != {}


def test_damaged_files_are_replaced(folder):
    for k, path in enumerate(sorted(folder.glob("cache/*/*"))):
        content = path.read_bytes()
        path.write_bytes([content[:100], b"", content[:-9] + b"corrupted"][k % 3])
    notice, answer = finish(start(folder))
    assert "Compiling kernels" in notice
    assert answer == ANSWER
    assert finish(start(folder)) == [ANSWER]


def test_an_unwritable_cache_gives_way_to_a_temporary_one(folder):
    assert finish(start(folder, cache_folder="helper.py/cache"))[-1] == ANSWER
    assert not list((folder / "tmp").iterdir())


def test_a_filled_cache_that_cannot_be_written_is_still_read(folder):
    [marker] = folder.glob(f"cache/*/{cache.MARKER}")
    marker.unlink()
    marker.symlink_to(folder / "absent" / "file")  # permissions would not stop root
    notice, answer = finish(start(folder))
    assert "cannot be written" in notice
    assert answer == ANSWER


def test_only_long_unused_installations_are_removed(tmp_path):
    for name, days in {"own": 99, "recent": 29, "old": 31}.items():
        marker = tmp_path / name / cache.MARKER
        marker.parent.mkdir()
        marker.touch()
        os.utime(marker, (time.time() - days * cache.DAY,) * 2)
    (tmp_path / "not ours").mkdir()
    cache._prune(tmp_path / "own")
    assert {path.name for path in tmp_path.iterdir()} == {"own", "recent", "not ours"}


def test_an_upgrade_never_runs_old_code(folder):
    path = folder / "ppl_mh/kernels/maths.py"
    path.write_text(path.read_text().replace("return _sqrt(x)", "return _sqrt(x) + 1"))
    assert finish(start(folder))[-1] == "2.0 5.0"


def test_editing_a_functions_own_file_recompiles_it_and_its_callers(folder):
    (folder / "helper.py").write_text(
        HELPER.replace("+ 0", "+ 1").replace("return 0.0", "return 2")
    )
    assert finish(start(folder)) == ["3.0 6.0"]


def test_source_is_imported_once_by_all_threads():
    source = "import time\ntime.sleep(0.01)\nλ = object()\n"
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: cache.load_source(source).λ, range(8)))) == 1
    assert Path(cache.load_source(source).__file__).read_text("utf-8") == source


def test_source_that_fails_is_not_remembered():
    for _ in range(2):
        with pytest.raises(ZeroDivisionError):
            cache.load_source("1 / 0")
