"""Claim counts with exposure and a monotone constraint. Needs pandas.

The logarithm of the exposure is an offset: it is added to the raw score, so the trees model the
claims per year, and predictions scale with the time on cover.
"""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from headwood import BoostedTreesRegressor

# Made-up policies. Risk rises with the bonus-malus level, and is high for young drivers.
generator = np.random.default_rng(0)
n_policies = 100_000
policies = pd.DataFrame(
    {
        "age": generator.integers(18, 85, n_policies),
        "bonus_malus": generator.integers(0, 23, n_policies),
        "area": generator.choice(["rural", "town", "city"], n_policies),
        "log_years": np.log(generator.uniform(0.05, 1, n_policies)),
    }
)


def true_rate(rows):
    by_area = rows["area"].map({"rural": 0.05, "town": 0.07, "city": 0.1})
    return by_area * np.exp(0.06 * rows["bonus_malus"]) * (1 + np.exp((18 - rows["age"]) / 6))


claims = generator.poisson(true_rate(policies) * np.exp(policies["log_years"]))
train, test, y_train, y_test = train_test_split(policies, claims, random_state=0)

model = BoostedTreesRegressor(
    loss="poisson", offset_column="log_years", monotonic_cst={"bonus_malus": 1}, random_state=0
).fit(train, y_train)
print(f"Claims in the test rows: {y_test.sum()}, predicted: {model.predict(test).sum():.0f}\n")

tariff = pd.DataFrame({"age": 40, "bonus_malus": range(0, 23, 3), "area": "town", "log_years": 0.0})
tariff = tariff.assign(predicted=model.predict(tariff), true=true_rate(tariff))
print(tariff.drop(columns="log_years").round(3).to_string(index=False))
