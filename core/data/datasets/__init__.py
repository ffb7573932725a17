"""The `Dataset` interface and its implementations."""
