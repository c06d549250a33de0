"""One tree of a forest, drawn from left to right so that its conditions have room."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes

from ..boosting.branches import link_nodes, sum_below
from ..boosting.forest import Forest
from ..inputs import Schema
from ..parameters import Integer
from ..typing import Floats, Mask
from ..wrappers import unwrap
from .base import NEUTRAL, PLAIN, Display, check_position, name_output, shorten

FONT_SIZE = 8
CHARACTER, LINE = 0.066, 0.15  # in inches, at that size
GAP = 0.55  # in inches, between the boxes of a parent and its children
LARGEST_FIGURE = 60  # inches
SHOWN_LEVELS = 3


class Node(NamedTuple):
    """A box. Its parent comes earlier in the list, and its first child is the answer "yes"."""

    parent: int  # -1 for the root
    text: str
    value: float  # the mean over its training rows


class TreeDisplay(Display):
    """The splits and leaves of one tree. The upper branch is "yes".

    Parameters
    ----------
    nodes : sequence of (parent, text, value)
        The boxes, depth first. Those without children are coloured by their value.
    title : str
        What the tree is.

    Attributes
    ----------
    boxes_ : list of matplotlib.text.Text
        The box of each node.
    """

    def __init__(self, *, nodes: Sequence[tuple[int, str, float]], title: str = "") -> None:
        self.nodes, self.title = [Node(*node) for node in nodes], title

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        round: int = 0,
        output: int = 0,
        max_depth: int | None = 4,
        ax: Axes | None = None,
    ) -> Self:
        """Draw a tree of a fitted boosted-tree model.

        Parameters
        ----------
        estimator : BoostedTreesClassifier or BoostedTreesRegressor
            The model, or a pipeline or search that ends in it.
        round : int, default=0
            The round that grew the tree.
        output : int, default=0
            The raw score whose tree, or whose part of the leaves' vectors, is shown.
        max_depth : int or None, default=4
            The depth from which a subtree is one box, with the mean value of its rows.
        ax : matplotlib.axes.Axes, optional
            Where to draw; by default, a new figure that is large enough for the tree.
        """
        inner = unwrap(estimator)
        estimator, names = inner.model, inner.names()
        if not hasattr(estimator, "_forest"):
            raise ValueError(f"{type(estimator).__name__} has no trees.")
        if not Integer(0, None, also=(None,)).accepts(max_depth):
            raise ValueError(f"max_depth must be an integer >= 0 or None, got {max_depth!r}.")
        forest = estimator._forest
        round = check_position("round", round, forest.n_rounds)
        output = check_position("output", output, len(forest.baseline))
        nodes = _read_tree(forest, estimator._schema, names, round, output, max_depth)
        title = f"What round {round} adds to the raw score{name_output(estimator, output)}"
        return cls(nodes=nodes, title=title).plot(ax)

    def plot(self, ax: Axes | None = None) -> Self:
        """Draw on `ax`, or in a new figure."""
        lefts, rights, ys, is_end = _lay_out(self.nodes)
        width, height = rights.max() + 0.2, ys.max() + 4 * LINE
        scale = min(1.0, LARGEST_FIGURE / max(width, height))
        ax = self._open(ax, max(scale * width + 0.1, 5), scale * height + 0.4)
        ax.set(xlim=(-0.1, max(width, 5) - 0.1), ylim=(height - 2 * LINE, -2 * LINE))
        ax.set_axis_off()
        ax.set_title(self.title, loc="left", fontsize="medium", **PLAIN)
        size = FONT_SIZE * min(1.0, *_inches(ax) / [width, height])
        reach = max(abs(node.value) for node in self.nodes) or 1
        self.boxes_ = []
        for i, (parent, text, value) in enumerate(self.nodes):
            colour = colormaps["RdBu_r"](0.5 + 0.27 * value / reach) if is_end[i] else "white"
            box = {"boxstyle": "round", "fc": colour, "ec": NEUTRAL, "lw": 0.6}
            self.boxes_.append(
                ax.text(lefts[i], ys[i], text, size=size, va="center", bbox=box, **PLAIN)
            )
            if parent >= 0:
                bend = lefts[i] - 0.75 * GAP
                xs = lefts[parent], bend, bend, lefts[i]
                ax.plot(xs, [ys[parent], ys[parent], ys[i], ys[i]], color=NEUTRAL, lw=0.7)
                answer = "yes" if parent == i - 1 else "no"
                ax.text(bend + 0.05, ys[i], answer, size=0.9 * size, color=NEUTRAL, va="bottom")
        return self


def _inches(ax: Axes) -> Any:
    """Return the size of the axes, once a layout engine has placed them."""
    figure: Any = ax.figure
    if (engine := figure.get_layout_engine()) is not None:
        engine.execute(figure)
    return ax.bbox.size / figure.dpi


def _lay_out(nodes: list[Node]) -> tuple[Floats, Floats, Floats, Mask]:
    """Return each box's left and right edge and its height, in inches, and whether it is an end."""
    parents = np.array([node.parent for node in nodes])
    widths = CHARACTER * np.array([max(map(len, node.text.split("\n"))) for node in nodes])
    is_end = ~np.isin(np.arange(len(nodes)), parents)
    lefts, ys = np.zeros(len(nodes)), np.where(is_end, 3.2 * LINE * (is_end.cumsum() - 1), 0.0)
    for i in range(1, len(nodes)):
        lefts[i] = lefts[parents[i]] + widths[parents[i]] + GAP
    for i in range(len(nodes) - 1, 0, -1):
        ys[parents[i]] += ys[i] / 2
    return lefts, lefts + widths, ys, is_end


def _read_tree(
    forest: Forest,
    schema: Schema,
    names: Sequence[str],
    round: int,
    output: int,
    max_depth: int | None,
) -> list[Node]:
    roots, children = link_nodes(forest)
    values = forest.weights[round] * forest.values[:, output % forest.width]
    at_leaves = np.column_stack([forest.counts, forest.counts * values, np.ones(len(values))])
    sums = sum_below(roots, children, at_leaves)
    nodes: list[Node] = []
    waiting = [(roots[round * forest.trees_per_round + output // forest.width], -1, 0)]
    while waiting:
        node, parent, depth = waiting.pop()
        n_rows, total, n_leaves = sums[node]
        value = total / max(n_rows, 1)
        if node < len(children) and depth != max_depth:
            text = _condition(forest, schema, names, forest.splits[node])
            waiting += [(child, len(nodes), depth + 1) for child in children[node, ::-1]]
        else:
            folded = f" in {n_leaves:,.0f} leaves" if n_leaves > 1 else ""
            text = f"{value:+.3g}\n{n_rows:,.0f} rows{folded}"
        nodes.append(Node(parent, text, value))
    return nodes


def _condition(forest: Forest, schema: Schema, names: Sequence[str], split: Any) -> str:
    """Say in the user's terms which rows a split sends left."""
    feature, threshold = int(split["feature"]), float(split["threshold"])
    if feature >= schema.n_columns:
        width = forest.statistics.values.shape[1]
        kind = "frequency" if (feature - schema.n_columns) % width == width - 1 else "effect"
        both = " & ".join(shorten(names[j], 20) for j in dict.fromkeys(forest.origins[feature]))
        return f"{both}\n{kind} ≤ {threshold:.4g}"
    right, levels = int(split["also_right"]), schema.levels.get(feature)
    if levels is not None and np.isnan(threshold):
        left = [level for k, level in enumerate(levels.tolist()) if not right >> k + 1 & 1]
        shown = [shorten(_value(schema, feature, level), 12) for level in left[:SHOWN_LEVELS]]
        more = [f"{len(left) - SHOWN_LEVELS} more"] * (len(left) > SHOWN_LEVELS)
        test = "in {" + ", ".join(shown + more) + "}"
    elif levels is not None:
        last = levels[int(np.clip(threshold, 0, len(levels) - 1))]
        test = f"sorts up to {shorten(_value(schema, feature, last), 20)}"
    elif threshold == np.inf:
        test = "is present"
    else:
        test = f"≤ {_value(schema, feature, threshold)}"
    return f"{shorten(names[feature])}\n{test}{'' if right & 1 else ' or missing'}"


def _value(schema: Schema, column: int, value: Any) -> str:
    kind = schema.kinds.get(column)
    if not isinstance(value, float) or not np.isfinite(value):
        return str(value)
    if kind == "datetimes":
        return str(np.datetime_as_string(np.datetime64(int(value // 1), "s"), unit="auto"))
    if column in schema.origins:
        return str(schema.origins[column] + int(value // 1))
    return f"{value:.6g}" + " s" * (kind == "durations")
