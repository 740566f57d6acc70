"""The path of a sample from its input to the output's door."""
