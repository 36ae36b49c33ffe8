"""Index-aware terms: the form that every stage after the language works on."""

from ppl_mh.algebra import terms as terms  # first, as it and `arithmetic` need each other
