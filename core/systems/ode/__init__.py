"""ODE systems: their representation, the parser of equations files, and lookup by name or path."""
