"""Hand boosted trees a table as it comes: strings, ids, dates and gaps. Needs pandas."""

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from headwood import BoostedTreesClassifier

# Made-up orders. Whether one is returned depends on the product, the channel, price and season.
generator = np.random.default_rng(0)
n_orders = 30_000
product = generator.zipf(1.2, n_orders) % 3000
orders = pd.DataFrame(
    {
        "product": [f"P-{number:04}" for number in product],
        "channel": generator.choice(np.array(["shop", "web", "phone", None]), n_orders),
        "price": generator.lognormal(3, 1, n_orders),
        "ordered": pd.Timestamp("2024-01-01")
        + pd.to_timedelta(generator.integers(365, size=n_orders), "D"),
        "gift": generator.random(n_orders) < 0.1,
    }
)
log_odds = (
    generator.normal(-3, 1, 3000)[product]
    + (orders["channel"] == "web") * np.log(orders["price"]) / 2
    + (orders["ordered"].dt.month == 12)
)
outcome = np.where(log_odds + generator.logistic(size=n_orders) > 0, "returned", "kept")
orders.loc[generator.random(n_orders) < 0.1, "price"] = np.nan

train, test, y_train, y_test = train_test_split(orders, outcome, random_state=0)
model = BoostedTreesClassifier(random_state=0).fit(train, y_train)

print(f"The data chose {model.n_iter_} rounds at rate {model.learning_rate_:.3f}.\n")
print(pd.Series(model.evaluate(test, y_test)).round(3).to_string(), end="\n\n")
print(pd.Series(model.feature_importances_, model.feature_names_in_).round(3).to_string())

unseen = test.head(1).assign(product="P-9999", channel="market stall")
print("\nAn unseen product and channel:", model.predict_proba(unseen).round(3), model.classes_)
