"""Drives sources, steps and outputs: from an input to its part, and from parts to counts."""
