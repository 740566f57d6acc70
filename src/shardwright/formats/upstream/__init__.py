"""The sources `dataset` and `mix`, which read other datasets of the config."""
