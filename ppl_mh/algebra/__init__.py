"""Index-aware terms: the form that every stage after the language works on."""
