"""A published dataset's folder: its manifest, and how it is replaced and described."""
