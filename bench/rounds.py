"""Sums up paired rounds. A shared machine drifts, so only figures of the same round are compared."""

import operator
import statistics
from collections.abc import Iterable, Sequence


def spread(values: Iterable[float]) -> dict[str, float]:
    ordered = sorted(values)
    return {"median": statistics.median(ordered), "least": ordered[0], "most": ordered[-1]}


def ratio(above: Sequence[float], below: Sequence[float]) -> dict[str, float]:
    return spread(map(operator.truediv, above, below))
