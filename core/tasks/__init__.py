"""The kinds of run. Each is one package, with a `TaskSpec` that `core.registry.TASKS` lists.

`base.py` defines `TaskSpec`, which is torch-free, and `task.py` defines `Task`, which trains and evaluates.
"""
