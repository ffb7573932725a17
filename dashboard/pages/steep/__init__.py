"""The page "Steep trajectories": fits of ODE systems."""
