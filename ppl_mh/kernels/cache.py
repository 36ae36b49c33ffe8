"""The disk cache of generated source and compiled code.

Every entry is named by a hash of all that it depends on, so none is ever stale, and is written
under another name first, so processes can share the folder without locks.
"""

import atexit
import contextlib
import functools
import hashlib
import linecache
import os
import pickle
import shutil
import sys
import tempfile
import threading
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

_importing = threading.RLock()


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


# Taken on import: an upgrade under a running process must not relabel the code it has loaded.
INSTALLATION = digest(
    [hashlib.sha256(p.read_bytes()).digest() for p in sorted(Path(__file__).parent.rglob("*.py"))],
    [library.__version__ for library in (llvmlite, numba, np, scipy)],
    sys.implementation.cache_tag,
    processor(),
)


@functools.cache
def folder() -> Path:
    """This installation's part of the cache, or a private folder if that cannot be written."""
    root = os.environ.get("PPL_MH_CACHE") or platformdirs.user_cache_dir("ppl_mh", appauthor=False)
    path = Path(root).absolute() / INSTALLATION
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path).close()
    except OSError:
        path = Path(tempfile.mkdtemp(prefix="ppl_mh-"))
        atexit.register(shutil.rmtree, path, ignore_errors=True)
    return path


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
    try:
        entry = (folder() / f"{key}.bin").read_bytes()
    except OSError:
        return None
    checksum, content = entry[:32], entry[32:]
    return pickle.loads(content) if hashlib.sha256(content).digest() == checksum else None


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
