"""Prints the rule graph for Graphviz. Snakemake's own stops at the first checkpoint."""

from itertools import pairwise

MAIN = ["scan", "convert", "drop_to_factor", "merge_remainders", "write_indexes"]
EDGES = [
    *pairwise([*MAIN, "publish_version"]),
    *pairwise(["fetch", "scan", "survey", "scan"]),
    ("fetch_model", "scan"),
    *pairwise(["convert", "list_vectors", "embed", "drop_to_factor"]),
]
ON_NEED = ["fetch", "fetch_model", "survey", "list_vectors", "embed", "publish_version"]
SHARED = ["fetch", "survey", "convert", "embed", "merge_remainders"]

print('digraph { rankdir=LR; bgcolor=white; pad=0.15; ranksep=0.25; edge [color="#777777"]')
print('node [shape=box, style=rounded, fontname="sans-serif", fontsize=12, color="#2e9e6b"]')
print('label="double: shared among jobs    dashed: only where needed"')
print('fontname="sans-serif"; fontsize=11; fontcolor="#777777"')
print(*(f'{rule} [style="rounded,dashed"]' for rule in ON_NEED), sep="\n")
print(*(f"{rule} [peripheries=2]" for rule in SHARED), sep="\n")
print(*(f"{before} -> {after}" for before, after in EDGES), "}", sep="\n")
