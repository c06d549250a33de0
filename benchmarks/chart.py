"""Draw the README's chart from the first table in docs/benchmarks.md."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

DOCS = Path(__file__).parents[1] / "docs"
LEVELS = {"AVX2": "#9cc5a1", "AVX-512": "#49875a"}
THICKNESS = 0.4


def summary() -> dict[str, list[str]]:
    """Return the table's columns by their headings."""
    lines = (DOCS / "benchmarks.md").read_text(encoding="utf-8").split("\n\n")[2].splitlines()
    headings, _, *rows = (line.strip("| ").split(" | ") for line in lines)
    return {heading: [row[i] for row in rows] for i, heading in enumerate(headings)}


def main() -> None:
    """Write docs/speed.svg: a bar for each geometric mean, and a tick for each worst case."""
    table = summary()
    lines = np.arange(len(table["Work"]))
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "headwood"}
    figure, axes = plt.subplots(figsize=(7.5, 4.6), layout="constrained")
    for number, (level, colour) in enumerate(LEVELS.items()):
        means, worst = (np.genfromtxt(table[f"{level}, {kind}"]) for kind in ("mean", "worst"))
        places = lines + (number - 0.5) * THICKNESS
        bars = axes.barh(places, means - 1, THICKNESS, left=1, color=colour, label=level)
        axes.bar_label(bars, [f"{mean:.1f}x" for mean in means], padding=3, fontsize=8)
        ticks = axes.plot(worst, places, "k|", markersize=6)
    ticks[0].set_label("Worst case")
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlim=(0.5, 80), xlabel="Times as fast as the fastest peer, on two cores")
    axes.set_xticks(marks := [0.5, 1, 2, 5, 10, 20, 50], [f"{mark:g}" for mark in marks])
    axes.set_yticks(lines, table["Work"])
    axes.invert_yaxis()
    axes.legend(loc="lower right", frameon=False)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
