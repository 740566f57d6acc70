"""The config as validated models: the one source of defaults, checks, schema and reference."""
