"""Derivations as sympy objects, text and LaTeX."""
