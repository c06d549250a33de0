"""Posterior intervals for the coefficients of a logistic regression. Needs pandas.

The columns are left in their own units. With --plot, the intervals are drawn too (matplotlib).
"""

import sys

import numpy as np
import pandas as pd
from scipy.special import expit

from headwood import BayesianLinearClassifier

# Made-up subscribers. Their income has no effect on whether they leave.
generator = np.random.default_rng(0)
n_rows = 1500
X = pd.DataFrame(
    {
        "months": generator.integers(1, 72, n_rows),
        "fee": generator.normal(60, 15, n_rows),
        "complaints": generator.poisson(0.4, n_rows),
        "income": generator.lognormal(10.5, 0.5, n_rows),
    }
)
true_coef = np.array([-0.03, 0.02, 0.7, 0.0])
leaves = generator.random(n_rows) < expit(X @ true_coef - 1.5)

model = BayesianLinearClassifier(random_state=0).fit(X, leaves)

draws = model.coef_samples_.reshape(-1, len(model.coef_names_))
low, high = np.quantile(draws, [0.05, 0.95], axis=0)
table = pd.DataFrame(
    {"true": true_coef, "mean": model.coef_[0], "5%": low, "95%": high}, index=model.coef_names_
)
print(
    table.assign(r_hat=model.r_hat_[0], ess=model.ess_[0]).to_string(float_format="{:.4g}".format)
)

new = pd.DataFrame({"months": 12, "fee": 60.0, "complaints": [0, 3], "income": 40_000.0})
chances, intervals = model.predict_proba(new)[:, 1], model.predict_interval(new)
for count, chance, (least, most) in zip(new["complaints"], chances, intervals, strict=True):
    print(f"With {count} complaints: {chance:.0%} leave (90% interval {least:.0%} to {most:.0%})")

if "--plot" in sys.argv:
    import matplotlib.pyplot as plt

    effects = table.mul(X.std(), axis=0)
    _, axes = plt.subplots(layout="constrained")
    axes.axvline(0, color="0.8")
    axes.hlines(effects.index, effects["5%"], effects["95%"], label="90% interval")
    axes.plot(effects["true"], effects.index, "kx", label="true value")
    axes.set_xlabel("change in log odds for one deviation of the column")
    axes.legend()
    plt.show()
