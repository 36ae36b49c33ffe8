"""Sweeps and cluster updates of large fields."""
