"""Trajectory datasets: simulation, file formats, and the inference of properties that files do not store."""
