"""Execution of runs of any kind: in this process, in queue workers, or on a cluster."""
