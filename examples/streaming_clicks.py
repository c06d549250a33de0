"""Learn click probabilities from a stream of hashed events, with FTRL.

No chunk is kept, and the L1 penalty leaves most of the million coefficients at exactly zero.
"""

import pickle

import numpy as np
from scipy.special import expit
from sklearn.feature_extraction import FeatureHasher

from headwood import OnlineClassifier
from headwood.optimizers import FTRL

generator = np.random.default_rng(0)
site_appeal, ad_appeal = generator.normal(size=(2, 1000))
hasher = FeatureHasher(n_features=2**20, input_type="string")


def read_chunk(n_events=10_000):
    """Simulate a piece of a log. Sites and ads matter, while users and pairs are noise."""
    sites, ads = generator.zipf(1.3, size=(2, n_events)) % 1000
    users = generator.integers(1_000_000, size=n_events)
    clicks = generator.random(n_events) < expit(site_appeal[sites] + ad_appeal[ads] - 2)
    events = (
        [f"site={site}", f"ad={ad}", f"user={user}", f"pair={site},{ad}"]
        for site, ad, user in zip(sites, ads, users, strict=True)
    )
    return hasher.transform(events), clicks


model = OnlineClassifier(optimizer=FTRL(0.3, l1_regularization=1.0), random_state=0)
for chunk in range(1, 21):
    model.partial_fit(*read_chunk(), classes=[False, True])
    if chunk % 5 == 0:
        print(f"{model.n_steps_:>7,} events: log loss so far {model.progressive_loss_:.4f}")

metrics = model.evaluate(*read_chunk())
print(f"On new events: log loss {metrics['loss']:.4f}, ROC AUC {metrics['roc_auc']:.3f}")
print(f"{np.count_nonzero(model.coef_):,} of {model.coef_.size:,} coefficients are not zero")
print(f"Pickled with all optimizer state: {len(pickle.dumps(model)):,} bytes")
print(f"Pruned for serving: {len(pickle.dumps(model.prune())):,} bytes")
