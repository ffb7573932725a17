"""The page "Runs": all runs, their comparison, and the actions on them."""
