"""The `oplab` command: parses the arguments, calls the function of `core`, and prints text or JSON."""
