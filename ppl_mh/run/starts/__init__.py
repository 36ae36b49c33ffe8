"""Where chains begin: `given` reads the user's values, `dispersal` draws the rest, `hazards` finds
the rows that rule a start out, and `repair` moves it until none does. `search` runs them in turn.
"""

from ppl_mh.run.starts.given import read_init
from ppl_mh.run.starts.search import complete_starts, find_starts

__all__ = ["complete_starts", "find_starts", "read_init"]
