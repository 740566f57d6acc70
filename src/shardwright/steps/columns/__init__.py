"""The small steps that reshape columns, a module each."""
