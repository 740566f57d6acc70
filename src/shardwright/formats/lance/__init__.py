"""Lance tables, as a source and as an output."""
