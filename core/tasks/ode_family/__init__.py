"""The kind of run `family`: an operator that learns, from solver output, the trajectories for a range of values."""
