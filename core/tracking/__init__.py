"""Storage of runs: the run directory, its format and migrations, and checkpoints."""
