"""Finds the rows of a published Lance table that are nearest to a text or an image."""
