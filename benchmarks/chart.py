"""Draw the README's chart from the tables in docs/benchmarks.md: `python -m benchmarks.chart`."""

from pathlib import Path
from statistics import geometric_mean

import matplotlib.pyplot as plt

DOCS = Path(__file__).parents[1] / "docs"
# A label, the suite whose table follows its mention, and that table's column of ratios.
BARS = [
    ("Trees: fit, dense numbers", "trees.dense", "fit speed-up"),
    ("Trees: fit, frames and text", "trees.mixed", "fit speed-up"),
    ("Trees: predict", "trees.dense", "predict speed-up"),
    ("Trees: contributions", "explanations.contributions", "speed-up"),
    ("SDCA: sparse", "linear.sparse", "speed-up"),
    ("SDCA: dense", "linear.dense", "speed-up"),
    ("SDCA: many labels", "linear.labels", "speed-up"),
    ("Online: one pass", "online.pass", "speed-up on SGDClassifier"),
]


def ratios(page: str, suite: str, column: str) -> list[float]:
    """Return a column of the first table after the suite's name."""
    table = page.partition(f"(`{suite}`)")[2].partition("\n\n|")[2].partition("\n\n")[0]
    headings, _, *rows = (line.strip("| ").split(" | ") for line in table.splitlines())
    return [float(row[headings.index(column)].replace(",", "")) for row in rows]


def main() -> None:
    """Write docs/speed.svg: a bar for each geometric mean, and a dot for each case."""
    page = (DOCS / "benchmarks.md").read_text(encoding="utf-8")
    plt.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "headwood"}
    figure, axes = plt.subplots(figsize=(7.5, 3.2), layout="constrained")
    for label, suite, column in BARS:
        cases = ratios(page, suite, column)
        mean = geometric_mean(cases)
        label = f"{label}  {mean:.1f}x"
        axes.barh(label, mean - 1, left=1, height=0.6, color="#9cc5a1")
        axes.plot(cases, [label] * len(cases), ".", color="#1f4d2c", alpha=0.7)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set(xscale="log", xlabel="Times as fast as the fastest peer, on two cores")
    axes.set_xticks(ticks := [0.5, 1, 2, 5, 10, 20, 50], [f"{tick:g}" for tick in ticks])
    axes.invert_yaxis()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(DOCS / "speed.svg", metadata={"Date": None, "Creator": None})


if __name__ == "__main__":
    main()
