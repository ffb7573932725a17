"""The kind of run `fit`: a network that learns one trajectory of an ODE system from its equations alone."""
