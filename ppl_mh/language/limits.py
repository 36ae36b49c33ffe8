"""The limits on a model's size, far above real use. docs/language.md lists them."""

EXACT = 2**53  # whole numbers below this are exact in double precision

MAX_CHARACTERS = 100_000  # of one text
MAX_TOKENS = 20_000  # names, numbers and signs in one text
MAX_STATEMENTS = 1000  # in one text
MAX_DEPTH = 100  # levels in the tree of one expression
MAX_WRITTEN_DEPTH = 200  # the same, with its definitions written out
MAX_PARTS = 50_000  # nodes in one expression, with its definitions written out
MAX_CASES = 100  # of one Piecewise
MAX_LEVELS = 1000  # of a set that is not a plain range
MAX_AXES = 8  # of an array
MAX_ELEMENTS = 10**8  # of an index, an unknown or a definition
MAX_TERMS = 10**10  # values that the indices of a statement and its sums take together
MAX_ORDER = 5000  # rows of a covariance matrix
MAX_GUESSES = 10**7  # values that the unknowns in a subscript, and its conditions, take together
MAX_RECURSION_AXES = 3
MAX_STEPS = 10**6  # of a recursion on the data alone, which is run without compiling
