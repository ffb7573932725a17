"""Studies: grids of runs with a results table, figures, and verdicts on claims."""
