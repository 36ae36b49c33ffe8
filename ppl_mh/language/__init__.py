"""Statements, distributions, text, spec files and data, bound into a Joint."""
