"""The functions that `core` exports and `oplab` calls. Each takes settings as keywords and returns arrays or a run."""
