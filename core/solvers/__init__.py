"""Reference solvers: CVODES for ODEs, and batched ETDRK4 for PDEs."""
