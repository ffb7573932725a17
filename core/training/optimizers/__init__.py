"""Optimizers that torch does not provide, and the stored form of optimizer state."""
