"""What users call: the commands, `init`, search, the demo and the Python interface."""
