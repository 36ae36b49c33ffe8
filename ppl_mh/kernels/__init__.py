"""Compiled routines that know no model."""
