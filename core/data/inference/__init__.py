"""Inference of the axis order, the boundary type and the symmetries from the values of trajectories."""
