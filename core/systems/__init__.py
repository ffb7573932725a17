"""Dynamical systems as data: ODE systems parsed from text, and periodic one-dimensional PDEs."""
