"""Starts, chains, stopping and checkpoints."""
