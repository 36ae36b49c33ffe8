"""From a Plan to ArviZ data. Begin with `sampling`, which calls the rest in this order.

settings, memory    the options, checked, and the limit on what they may ask for
starts/             a valid, dispersed start for each chain
recipe              the Plan, checked and compiled
run                 chains on their way to a number of draws, a chunk at a time
chains, remote      one chunk, on threads or on an executor; the draws go to a `trace`
terminal            messages, the progress bar and Ctrl-C, between chunks
resuming/           checkpoints, between chunks
convergence/        whether to stop, go on or begin again
groups              the draws as ArviZ groups

Other front doors build on these: `scan`, `partition` (log Z) and `predictive/`.
"""
