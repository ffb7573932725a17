"""General-purpose helpers that know nothing about runs, models or equations."""
