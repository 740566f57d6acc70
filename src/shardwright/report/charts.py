"""Turns values into the few bars that show how they are spread."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

BINS, MOST_CLASSES = 30, 40
SKEWED = 30
"""A largest value of so many times the median calls for a logarithmic axis."""

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Bar:
    label: str
    count: int
    end: float = 0
    """The largest value that it stands for."""

    @property
    def shape(self) -> tuple[int, int] | None:
        """The width and height, if the label is a bucket such as `1152x896`."""
        found = re.fullmatch(r"([1-9][0-9]{0,4})x([1-9][0-9]{0,4})", self.label)
        return (int(found[1]), int(found[2])) if found else None


@dataclass(frozen=True)
class Histogram:
    bars: list[Bar]
    least: float
    median: float
    most: float
    logarithmic: bool = False


@dataclass(frozen=True)
class ClassBalance:
    bars: list[Bar | None]
    """The commonest first. None stands for those in the middle that are left out."""
    classes: int
    fewest: int
    most: int


def figure(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e7 else f"{value:.3g}"


def histogram(values: Floats, edge: float | None = None) -> Histogram:
    """Bin one finite value or more. A bar starts at `edge`, if that is given."""
    values = values.clip(-1e300, 1e300)
    least, median, most = float(values.min()), float(np.median(values)), float(values.max())
    whole = bool((values == values.round()).all())
    if least == most or (whole and most - least < 2 * BINS and edge is None):
        counts = np.bincount((values - least).astype(np.int64))
        bars = [Bar(figure(least + n), int(count), least + n) for n, count in enumerate(counts)]
        return Histogram(bars, least, median, most)
    logarithmic = least > 0 and most > SKEWED * median and not (whole and most < 1000)
    if logarithmic:
        edges = np.geomspace(least, most, BINS + 1)
    elif whole:  # or some bars would hold one number more than others
        edges = least + np.ceil((most - least) / BINS) * np.arange(BINS + 1)
        edges = edges[: np.searchsorted(edges, most) + 1]
    else:
        edges = np.linspace(least, most, BINS + 1)
    if edge is not None and least < edge < most and len(edges) > 2:
        edges[1 + np.abs(edges[1:-1] - edge).argmin()] = edge
    edges = np.unique(edges)
    counts, _ = np.histogram(values, edges)
    bars = [
        Bar(f"{figure(start)} to {figure(end)}", int(count), float(end))
        for start, end, count in zip(edges, edges[1:], counts, strict=False)
    ]
    return Histogram(bars, least, median, most, logarithmic)


def balance(counts: Mapping[str, int]) -> ClassBalance:
    ranked = sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))
    bars: list[Bar | None] = [Bar(name, count) for name, count in ranked]
    if len(bars) > MOST_CLASSES:
        bars[MOST_CLASSES // 4 : -MOST_CLASSES // 4] = [None]
    return ClassBalance(bars, len(ranked), ranked[-1][1], ranked[0][1])
