"""The chart of the results."""

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def draw(path: Path, labels: list[str], ratios: list[float], targets: list[float]) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "qref"})
    figure = Figure(figsize=(8, 1.3 + 0.3 * len(labels)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(1, color="0.6", linewidth=1)
    axes.hlines(labels, ratios, targets, color="0.8")
    axes.plot(ratios, labels, "o", color="#1f5fa8", label="measured")
    axes.plot(targets, labels, "|", color="#b03a2e", markersize=12, markeredgewidth=2, label="target")
    axes.set_xscale("log")
    axes.set_xticks([0.01, 0.03, 0.1, 0.3, 1, 3], ["0.01", "0.03", "0.1", "0.3", "1", "3"])
    axes.set_xlabel("qref's time / the yardstick's (left is faster)")
    axes.invert_yaxis()
    axes.legend(loc="upper left", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None} if path.suffix == ".svg" else None)
