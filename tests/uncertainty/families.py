"""Each distribution head, with a way to draw targets and SciPy's distribution for a raw score."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax

from headwood import heads

TRIALS = 12


class Family(NamedTuple):
    head: type
    centre: list  # typical raw scores
    scipy: Callable  # from one row of raw scores to a frozen distribution

    def draw(self, raw, rng):
        """Return a target for each row, drawn through `predict_dist`'s own object."""
        head = self.fitted()
        values = head.distribution(raw, self.trials).rvs(random_state=rng)
        return np.column_stack([values, TRIALS - values]) if self.is_binomial else values

    def fitted(self):
        values = np.array([np.squeeze(self.scipy(self.centre).rvs(random_state=k)) for k in (0, 1)])
        return self.head().fit(np.c_[values, TRIALS - values] if self.is_binomial else values)

    def observed(self, y):
        return y[:, 0] if self.is_binomial else y

    @property
    def is_binomial(self):
        return self.head is heads.BinomialHead

    @property
    def trials(self):
        return TRIALS if self.head.takes_trials else 1


def normal_of_three(raw):
    unmix = np.eye(3)
    unmix[1, 0], unmix[2, 0], unmix[2, 1] = -np.asarray(raw[6:])
    mix = np.linalg.inv(unmix) * np.exp(raw[3:6])
    return stats.multivariate_normal(raw[:3], mix @ mix.T)


class CompoundCounts:
    """SciPy's Dirichlet-multinomial, which cannot draw."""

    def __init__(self, raw):
        self.alpha = softmax(raw[:-1]) * np.exp(raw[-1])
        self.frozen = stats.dirichlet_multinomial(self.alpha, TRIALS)
        self.logpmf, self.mean, self.var = self.frozen.logpmf, self.frozen.mean, self.frozen.var

    def rvs(self, random_state):
        rng = np.random.default_rng(random_state)
        return rng.multinomial(TRIALS, rng.dirichlet(self.alpha))


exp = np.exp
FAMILIES = [
    Family(heads.NormalHead, [3, 0], lambda r: stats.norm(r[0], exp(r[1]))),
    Family(heads.LogNormalHead, [1, -1], lambda r: stats.lognorm(exp(r[1]), scale=exp(r[0]))),
    Family(heads.StudentTHead, [3, 0, 1.5], lambda r: stats.t(1 + exp(r[2]), r[0], exp(r[1]))),
    Family(heads.GammaHead, [1, 1.5], lambda r: stats.gamma(exp(r[1]), scale=exp(r[0] - r[1]))),
    Family(heads.BetaHead, [-1, 3], lambda r: stats.beta(*expit([r[0], -r[0]]) * exp(r[1]))),
    Family(heads.PoissonHead, [3], lambda r: stats.poisson(exp(r[0]))),
    Family(
        heads.NegativeBinomialHead, [3, 1], lambda r: stats.nbinom(exp(r[1]), expit(r[1] - r[0]))
    ),
    Family(heads.BinomialHead, [-0.3], lambda r: stats.binom(TRIALS, expit(r[0]))),
    Family(
        heads.DirichletHead,
        [0, 0.5, -0.5, 3],
        lambda r: stats.dirichlet(softmax(r[:-1]) * exp(r[-1])),
    ),
    Family(heads.DirichletMultinomialHead, [0, 0.5, -0.5, 2], CompoundCounts),
    Family(heads.MultivariateNormalHead, [1, 2, 3, 0, -1, 0.5, 2, -0.5, 0.3], normal_of_three),
]
every_family = pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.head.__name__)


def log_density(distribution, x):
    return distribution.logpmf(x) if hasattr(distribution, "logpmf") else distribution.logpdf(x)


def linear_world(family, n_rows, seed):
    """Return X, y and the true raw scores, of which the first and the spreads follow X."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 3))
    raw = np.tile(np.array(family.centre, dtype=float), (n_rows, 1))
    raw[:, 0] += X[:, 0]
    raw[:, family.fitted().spreads] += 0.8 * X[:, 1:2]
    return X, family.draw(raw, rng), raw


def noisy(kind, n_rows, seed):
    """Return a curved signal under noise that no head's family need describe."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(size=(n_rows, 4))
    scale = np.exp(2 * X[:, 2] - 1)
    noise = {
        "uneven": scale * rng.normal(size=n_rows),
        "heavy": rng.standard_t(2, n_rows),
        "skewed": scale * rng.lognormal(size=n_rows),
    }
    return X, 8 * np.sin(3 * X[:, 0] * X[:, 1]) + noise[kind]


def covered(model, X, y, coverage=0.9, weights=None):
    low, high = model.predict_interval(X, coverage).T
    return np.average((low <= y) & (y <= high), weights=weights)
