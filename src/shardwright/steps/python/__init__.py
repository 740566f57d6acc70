"""The step `python`, which calls the user's own function."""
