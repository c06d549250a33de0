"""Prediction bands from a distribution head and from quantiles. Needs matplotlib.

Both are calibrated on held-out rows, so both cover. The noise here is skewed, which a normal
distribution cannot show and quantiles can.
"""

import tempfile

import numpy as np
from matplotlib.figure import Figure

from headwood import BoostedTreesRegressor
from headwood.heads import NormalHead, QuantileHead

generator = np.random.default_rng(0)
X = generator.uniform(0, 10, (8000, 1))
y = 3 * np.sin(X[:, 0]) + (0.2 + X[:, 0] / 8) * generator.gamma(2, size=len(X))
X_train, X_test, y_train, y_test = X[:4000], X[4000:], y[:4000], y[4000:]
grid = np.linspace(0, 10, 400)[:, np.newaxis]

figure = Figure(figsize=(11, 4), layout="constrained")
for axes, head in zip(
    figure.subplots(1, 2, sharey=True), [NormalHead(), QuantileHead()], strict=True
):
    model = BoostedTreesRegressor(head=head, random_state=0).fit(X_train, y_train)
    axes.scatter(X_test, y_test, s=2, color="0.6")
    for coverage, opacity in [(0.9, 0.25), (0.5, 0.5)]:
        low, high = model.predict_interval(grid, coverage).T
        axes.fill_between(grid[:, 0], low, high, color="C0", alpha=opacity, label=f"{coverage:.0%}")
    axes.set(title=type(head).__name__, xlabel="x", ylabel="y")
    axes.legend(loc="upper left")
    metrics = model.evaluate(X_test, y_test)
    print(
        f"{type(head).__name__}: 90% intervals hold {metrics['coverage']:.1%} of new rows, "
        f"at a mean width of {metrics['interval_width']:.2f}"
    )

with tempfile.NamedTemporaryFile(prefix="bands-", suffix=".png", delete=False) as file:
    figure.savefig(file)
print(f"The plot is in {file.name}")
