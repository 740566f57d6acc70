"""Reads published Lance tables."""

import lance

INEXACT = ("vector", "text_vector", "similarity")


def open_table(project, name="data", split="train"):
    return lance.dataset(project.result(name) / f"{split}.lance")


def read_table(project, name="data", split="train"):
    return open_table(project, name, split).to_table()
