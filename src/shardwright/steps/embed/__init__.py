"""Turns images and text into vectors."""
