"""Draws a report of peers.py: speed as bars, with the token agreement beside each."""

from collections.abc import Mapping
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure

OURS, THEIRS = "#1763a6", "#a9b0b8"


def draw(programs: Mapping[str, Mapping[str, float]], title: str, path: Path) -> None:
    names = sorted(programs, key=lambda name: programs[name]["timesRealTime"])
    figure = Figure(figsize=(8.5, 1.2 + 0.3 * len(names)), layout="constrained")
    axes = figure.subplots()
    speeds = [programs[name]["timesRealTime"] for name in names]
    bars = axes.barh(names, speeds, color=[OURS if name.startswith("speechtok") else THEIRS for name in names])
    labels = [f"{programs[name]['timesRealTime']:.1f}  ({programs[name]['tokenAgreement']:.1%})" for name in names]
    axes.bar_label(bars, labels, padding=4)
    axes.set(xlabel="times real time (and tokens equal to PyTorch's in fp32)", xlim=(0, 1.25 * max(speeds)))
    axes.set_title(title, loc="left", fontsize="medium")
    axes.spines[["top", "right"]].set_visible(False)
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "speechtok"}):
        figure.savefig(path, metadata={"Date": None, "Title": title})
