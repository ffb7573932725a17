"""The `train` kind of run: a time stepper that learns from PDE trajectories and is scored on long rollouts."""
