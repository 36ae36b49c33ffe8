"""Sweeps and cluster updates of large fields."""

from typing import Any

WRITERS: dict[type, Any] = {}
