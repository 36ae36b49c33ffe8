"""Carrying a run on later: the file that holds it, and the proof that it is the same run."""
