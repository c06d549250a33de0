"""Metropolis-Hastings on plain densities, and the diagnostics."""

import numpy as np
import pytest
from scipy import signal, stats

from headwood.mcmc import (
    effective_sample_size,
    metropolis_hastings,
    normal_proposal,
    split_r_hat,
    uniform_proposal,
)


def unit_normal(x):
    return -(x**2).sum(axis=-1) / 2


@pytest.mark.parametrize("start", [0.0, np.zeros(1)])
def test_narrow_normal(start):
    run = metropolis_hastings(lambda x: -50 * x**2, start, normal_proposal(0.05), 2500, 0)
    assert run.samples.shape == (2500, *np.shape(start))
    assert abs(run.samples[500:].mean()) < 0.03
    assert run.samples[500:].std() == pytest.approx(0.1, rel=0.15)
    assert run.acceptance_rate == pytest.approx(2 / np.pi * np.arctan(4), abs=0.03)
    assert 30 < run.ess(500) < 300


def correlated(x, y):
    x, y = (x - 0.2) / 0.1, (y + 0.1) / 0.15
    return -(x**2 - x * y + y**2) / 1.5


@pytest.mark.parametrize("density", [correlated, lambda state: correlated(*state)])
def test_state_as_a_list(density):
    run = metropolis_hastings(density, [np.zeros(2), np.zeros(2)], normal_proposal(0.05), 10_000, 0)
    x, y = (part[500:] for part in run.samples)
    np.testing.assert_allclose([x.mean(), y.mean()], [0.2, -0.1], atol=0.025)
    np.testing.assert_allclose([x.std(), y.std()], [0.1, 0.15], rtol=0.1)
    assert max(run.r_hat(500)) < 1.05


def test_many_chains_from_afar():
    """Even exact draws meet the bounds for 300 states only four times in five, so try 30 sets."""
    start = 3 + np.random.default_rng(0).normal(size=(30 * 300, 2))
    run = metropolis_hastings(unit_normal, start, uniform_proposal(1.0), 200, 0)
    assert np.abs(np.diff(run.samples, axis=0)).max() <= 1
    np.testing.assert_allclose(run.samples[-1].mean(axis=0), 0, atol=0.04)
    np.testing.assert_allclose(np.cov(run.samples[-1].T), np.eye(2), atol=0.06)
    is_near = [
        np.abs(states.mean(axis=0)).max() < 0.1 and np.abs(np.cov(states.T) - np.eye(2)).max() < 0.2
        for states in np.split(run.samples[-1], 30)
    ]
    assert sum(is_near) >= 17
    np.testing.assert_array_equal(run.log_densities, unit_normal(run.samples))


def test_own_proposal_with_its_ratio():
    def stretch(x, random):
        jump = random.normal(size=x.shape)
        x *= np.exp(jump)  # in place, which must do no harm
        return x, jump

    start = np.ones(200)
    run = metropolis_hastings(lambda x: 2 * np.log(x) - x, start, stretch, 500, 0)
    assert (run.samples[50:].mean(), run.samples[50:].var()) == pytest.approx((3, 3), rel=0.04)
    assert (start == 1).all()


@pytest.mark.parametrize("outside", [-np.inf, np.nan])
def test_support_is_kept(outside):
    def density(x):
        return np.where(x > 0, -x, outside)

    samples = metropolis_hastings(density, np.ones(200), normal_proposal(2), 500, 0).samples
    assert samples.min() > 0
    assert samples.mean() == pytest.approx(1, rel=0.05)


@pytest.mark.parametrize("seed", [int, np.random.RandomState, np.random.default_rng])
def test_runs_repeat(seed):
    first, again, other = (
        metropolis_hastings(unit_normal, [[0, 0]], normal_proposal([1, 2]), 20, seed(number))
        for number in (0, 0, 1)
    )
    np.testing.assert_array_equal(first.samples, again.samples)
    assert not np.array_equal(first.samples, other.samples)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n_steps": 0}, "n_steps"),
        ({"proposal": 0.5}, "callable"),
        ({"proposal": lambda x, random: x}, "must return a tuple"),
        ({"proposal": lambda x, random: (x[:1], 0)}, "changed the state's shape"),
        ({"proposal": lambda x, random: (x, np.nan)}, "Hastings ratio"),
        ({"log_density": lambda x: np.zeros(5)}, "one number per chain"),
        ({"log_density": lambda x: np.where(x.any(axis=1), np.inf, 0)}, "below infinity"),
        ({"initial_state": [[0, 0], [0, np.inf]]}, "chain 1"),
    ],
)
def test_refusals(changes, message):
    usual = {"log_density": unit_normal, "initial_state": np.zeros((3, 2)), "n_steps": 5}
    with pytest.raises((ValueError, TypeError), match=message):
        metropolis_hastings(**usual | {"proposal": normal_proposal()} | changes)


@pytest.mark.parametrize("size", [0, -1, np.nan, [1, 0]])
@pytest.mark.parametrize("proposal", [normal_proposal, uniform_proposal])
def test_jumps_must_be_positive(proposal, size):
    with pytest.raises(ValueError, match="above zero"):
        proposal(size)


def autoregression(correlation, shape):
    return signal.lfilter([1], [1, -correlation], np.random.default_rng(0).normal(size=shape), 1)


@pytest.mark.parametrize("correlation", [-0.3, 0, 0.5, 0.9])
def test_effective_size_of_an_autoregression(correlation):
    sizes = effective_sample_size(np.exp(autoregression(correlation, (4, 4001, 10))))
    assert sizes.mean() == pytest.approx(16_000 * (1 - correlation) / (1 + correlation), rel=0.06)


def test_r_hat_against_a_plain_version():
    def plain(halves):
        scores = stats.norm.ppf((stats.rankdata(halves) - 3 / 8) / (halves.size + 1 / 4))
        scores = scores.reshape(halves.shape)
        within, between = scores.var(axis=1, ddof=1).mean(), scores.mean(axis=1).var(ddof=1)
        return np.sqrt(49 / 50 + between / within)

    draws = autoregression(0.5, (3, 100, 4)).round(1)  # with ties
    draws[0, :, 1] += 2
    draws[0, :, 2] *= 5
    draws[:, 50:, 3] += 2
    halves = draws.reshape(6, 50, 4).transpose(2, 0, 1)
    expected = [max(plain(part), plain(np.abs(part - np.median(part)))) for part in halves]
    np.testing.assert_allclose(split_r_hat(draws), expected)
    assert (split_r_hat(draws) > 1.1).tolist() == [False, True, True, True]


def test_chains_that_stand_still():
    assert (split_r_hat(np.ones((2, 10))), effective_sample_size(np.ones((2, 10)))) == (1, 20)
    apart = np.arange(4.0).repeat(100).reshape(4, 100)
    assert split_r_hat(apart) > 100
    assert effective_sample_size(apart) < 10
