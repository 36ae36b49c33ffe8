"""ArviZ groups, diagnostics, plots and the report."""
