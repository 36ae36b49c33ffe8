"""The disk cache of generated source and compiled code.

Every entry is named by a hash of all that it depends on, so none is ever stale, and is written
under another name first, so processes can share the folder without locks.
"""

import atexit
import contextlib
import functools
import hashlib
import linecache
import logging
import os
import pickle
import shutil
import sys
import tempfile
import threading
import time
import uuid
from pathlib import Path
from types import ModuleType
from typing import Any

import llvmlite
import numba
import numpy as np
import platformdirs
import scipy

from ppl_mh.kernels.backend import processor

MARKER = "ppl_mh.used"  # a file in each installation's folder, touched by every process
DAY = 86_400
KEPT, KEPT_DAYS = 5, 30  # so many other installations are kept, for so long after their last use

_importing = threading.RLock()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


# Taken on import: an upgrade under a running process must not relabel the code it has loaded.
KERNELS = digest(
    [hashlib.sha256(p.read_bytes()).digest() for p in sorted(Path(__file__).parent.rglob("*.py"))]
)
INSTALLATION = digest(
    KERNELS,
    [library.__version__ for library in (llvmlite, numba, np, scipy)],
    sys.implementation.cache_tag,
    processor(),
)


@functools.cache
def _shared() -> Path:
    root = os.environ.get("PPL_MH_CACHE") or platformdirs.user_cache_dir("ppl_mh", appauthor=False)
    return Path(root).absolute() / INSTALLATION


@functools.cache
def folder() -> Path:
    """This installation's part of the cache, or a private folder if that cannot be written."""
    path = _shared()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
        (path / MARKER).touch()
    except OSError:
        logging.getLogger("ppl_mh").info(
            f"{path.parent} cannot be written, so new compiled code is not kept. "
            "PPL_MH_CACHE names another folder."
        )
        path = Path(tempfile.mkdtemp(prefix="ppl_mh-"))
        atexit.register(shutil.rmtree, path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):  # another process is doing the same
            _prune(path)
    return path


def _prune(own: Path) -> None:
    """Remove what upgrades left behind. A process that still uses it only compiles again."""
    others = (marker for marker in own.parent.glob(f"*/{MARKER}") if marker.parent != own)
    ages = sorted((time.time() - marker.stat().st_mtime, marker.parent) for marker in others)
    for rank, (age, path) in enumerate(ages):
        if age > (KEPT_DAYS if rank < KEPT else 1) * DAY:
            shutil.rmtree(path, ignore_errors=True)


def _write(path: Path, content: bytes) -> None:
    """Write all or nothing. A full disk costs only a later recompilation."""
    draft = path.with_name(f"{uuid.uuid4().hex}.draft")
    with contextlib.suppress(OSError):
        try:
            draft.write_bytes(content)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def store(key: str, value: object) -> None:
    content = numba.core.serialize.dumps(value)
    _write(folder() / f"{key}.bin", hashlib.sha256(content).digest() + content)


def fetch(key: str) -> Any:
    """What was stored under the key, or None if it is absent or damaged."""
    for place in dict.fromkeys([_shared(), folder()]):  # a read-only cache may have been filled
        with contextlib.suppress(OSError):
            entry = (place / f"{key}.bin").read_bytes()
            checksum, content = entry[:32], entry[32:]
            if hashlib.sha256(content).digest() == checksum:
                return pickle.loads(content)
    return None


def load_source(source: str) -> ModuleType:
    """Import generated source, once per process. The file is for people and tracebacks to read."""
    name = f"ppl_mh_generated_{digest(source)}"
    with _importing:
        if name not in sys.modules:
            path = folder() / f"{name}.py"
            _write(path, source.encode())
            module = sys.modules[name] = ModuleType(name)
            module.__file__ = file = str(path)
            linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
            try:
                exec(compile(source, file, "exec"), vars(module))
            except BaseException:
                del sys.modules[name]
                raise
        return sys.modules[name]
