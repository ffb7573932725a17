"""Translate SBML and Antimony models to equations files. Only this package requires the extra `sbml`."""
