"""The page "Long rollouts": two time steppers for a PDE, side by side."""
