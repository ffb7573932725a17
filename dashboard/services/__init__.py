"""State that all sessions share: cached runs, files, and the background thread. Nothing here has widgets."""
