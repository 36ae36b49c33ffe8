"""Benchmarks: `python -m benchmarks PROBLEMS`."""
