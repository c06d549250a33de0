"""The compiled likelihoods and the objects of `predict_dist`, against SciPy."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from headwood import heads
from headwood.heads.distributions.dirichlet import log_beta
from tests.uncertainty.families import every_family, log_density

N_ROWS = 37


def problem(family):
    rng = np.random.default_rng(0)
    raw = family.centre + 0.4 * rng.normal(size=(N_ROWS, len(family.centre)))
    y, head = family.draw(raw, rng), family.fitted()
    return head, y, head.targets(y), raw


@every_family
def test_the_loss_and_the_density_are_scipys(family):
    head, y, targets, raw = problem(family)
    observed = family.observed(y)
    truth = [log_density(family.scipy(r), x) for r, x in zip(raw, observed, strict=True)]
    assert_allclose(-head.row_losses(targets, raw), truth, rtol=1e-10, atol=1e-11)
    assert_allclose(log_density(head.distribution(raw, family.trials), observed), truth, atol=1e-10)
    metrics = head.evaluate(targets, raw, None)
    assert metrics["loss"] == metrics["nll"] == pytest.approx(-np.mean(truth))


@every_family
def test_statistics_are_scipys(family):
    head, _, _, raw = problem(family)
    batch = pickle.loads(pickle.dumps(head.distribution(raw, family.trials)))
    singles = [family.scipy(row) for row in raw]
    if family.head is heads.MultivariateNormalHead:
        assert_allclose(batch.mean(), [single.mean for single in singles])
        assert_allclose(batch.cov(), [single.cov for single in singles])
        assert_allclose(batch.var(), [np.diag(single.cov) for single in singles])
    else:
        assert_allclose(batch.mean(), [single.mean() for single in singles])
        assert_allclose(batch.var(), [single.var() for single in singles])
    assert_allclose(head.predict(raw) * family.trials, batch.mean())
    if family.head is not heads.DirichletMultinomialHead:
        assert_allclose(batch.entropy(), [single.entropy() for single in singles], rtol=1e-6)


@every_family
def test_no_draw_is_likelier_than_the_mode(family):
    head, _, _, raw = problem(family)
    batch = head.distribution(raw, family.trials)
    draws = batch.rvs(2000, random_state=0)
    assert draws.shape == (2000, *batch.mean().shape)
    assert (np.abs(draws.mean(axis=0) - batch.mean()) < 5 * batch.std() / np.sqrt(2000)).all()
    if hasattr(batch, "mode"):
        peak = log_density(batch, batch.mode())
        assert (log_density(batch, draws).max(axis=0) <= peak + 1e-9).all()


@every_family
def test_gradients_match_finite_differences(family):
    head, _, targets, raw = problem(family)
    gradient, _ = head.derivatives(targets, raw)
    for k, step in enumerate(1e-5 * np.eye(raw.shape[1])):
        rise = head.row_losses(targets, raw + step) - head.row_losses(targets, raw - step)
        assert_allclose(gradient[:, k], rise / 2e-5, rtol=1e-6, atol=1e-7)


@every_family
def test_the_hessian_is_the_variance_of_the_gradient(family):
    head, raw = family.fitted(), np.tile(np.array(family.centre, dtype=float), (60_000, 1))
    gradient, hessian = head.derivatives(head.targets(family.draw(raw, 0)), raw)
    is_approximate = family.head in (heads.NegativeBinomialHead, heads.DirichletMultinomialHead)
    assert_allclose(
        hessian.mean(axis=0), gradient.var(axis=0), rtol=0.3 if is_approximate else 0.08
    )


@every_family
@pytest.mark.parametrize("shifted", [False, True])
def test_no_constant_beats_the_baseline(family, shifted):
    head, y, targets, raw = problem(family)
    counts = np.random.default_rng(1).integers(0, 4, N_ROWS)
    weights, offset = counts.astype(float), raw[:, 0] + 1 if shifted else None
    baseline = head.fit(y).baseline(targets, weights, offset)
    best = baseline + (offset[:, None] * head.offset_mask if shifted else 0 * raw)
    low, high = head._limits()
    for step in np.vstack([np.eye(raw.shape[1]), -np.eye(raw.shape[1])]) * 0.01:
        if ((low < baseline + step) & (baseline + step < high)).all():
            assert head.mean_loss(targets, best + step, weights) > head.mean_loss(
                targets, best, weights
            )
    rows = np.repeat(np.arange(N_ROWS), counts)
    repeated = head.baseline(targets[rows], None, offset[rows] if shifted else None)
    assert_allclose(repeated, baseline, atol=1e-3)


@every_family
def test_far_scores_stay_finite(family):
    head, _, targets, raw = problem(family)
    raw = np.random.default_rng(0).choice([-60.0, 60.0], raw.shape)
    assert np.isfinite(head.row_losses(targets, raw)).all()
    assert np.isfinite(head.derivatives(targets, raw)).all()


@every_family
def test_scores_of_the_wrong_width_are_refused(family):
    cells = np.ones((3, len(family.centre) + 1))
    with pytest.raises(ValueError, match="scores per row"):
        family.fitted().pointwise_loss(cells, cells)


def test_the_multivariate_log_beta_function():
    assert_allclose(log_beta(np.array([[1.0, 1.0], [2.0, 1.0]])), [0, np.log(1 / 2)])
    assert_array_equal(log_beta(np.array([[0.3], [5.5]])), 0)


def test_counts_include_the_combinatorial_coefficient():
    binomial = heads.BinomialHead().fit([[2, 2]])
    assert binomial.row_losses(binomial.targets([[2, 2]]), np.zeros((1, 1))) == pytest.approx(
        np.log(16 / 6)
    )
    compound = heads.DirichletMultinomialHead().fit([[1, 3]])
    uniform = np.array([[0, 0, np.log(2)]])  # over the five ways to share four trials
    assert compound.row_losses(compound.targets([[1, 3]]), uniform) == pytest.approx(np.log(5))
    assert compound.distribution(uniform, 4).pmf([[1, 2]]) == 0


def test_the_largest_binomial_counts_are_kept_exactly():
    y = np.array([[2**26 - 1, 2**26 - 1], [0, 2**26 - 1], [2**26 - 1, 0], [0, 0]])
    head = heads.BinomialHead().fit(y)
    truth = stats.binom.logpmf(y[:, 0], y.sum(axis=1), 0.5)
    assert_allclose(-head.row_losses(head.targets(y), np.zeros((4, 1))), truth, atol=1e-5)


def test_the_entropy_of_large_counts():
    means = np.array([1e3, 1e5, 1e8])
    found = heads.PoissonHead().fit([1]).distribution(np.log(means)).entropy()
    assert_allclose(found, np.log(2 * np.pi * np.e * means) / 2 - 1 / (12 * means), rtol=1e-5)
    found = heads.NegativeBinomialHead().fit([1]).distribution(np.log([[1e4, 1]])).entropy()
    assert_allclose(found, stats.geom(1 / (1 + 1e4)).entropy(), rtol=1e-4)


def test_a_statistic_that_does_not_exist_is_no_number():
    student = heads.StudentTHead().fit([0, 1]).distribution(np.array([[0, 0, -1e3]]))
    assert student.params["df"] > 1
    assert not np.isfinite(student.var())
    assert np.isnan(heads.BetaHead().fit([0.5]).distribution(np.zeros((1, 2))).mode())
    assert np.isnan(
        heads.DirichletHead().fit([[0.5, 0.5]]).distribution(np.zeros((1, 3))).mode()
    ).all()


@pytest.mark.parametrize(
    ("head", "y", "message"),
    [
        (heads.NormalHead, [1, 2, np.inf], "row 2"),
        (heads.NormalHead, [[1, 2], [3, 4]], "one column"),
        (heads.LogNormalHead, [1, 0, -1], "y > 0, but row 1"),
        (heads.GammaHead, [1, 2, 0], "y > 0, but row 2"),
        (heads.BetaHead, [0.5, 1, 0], "0 < y < 1, but row 1"),
        (heads.PoissonHead, [1, 2.5], "whole numbers.*row 1"),
        (heads.NegativeBinomialHead, [-1, 2], "whole numbers.*row 0"),
        (heads.BinomialHead, [1, 0], "two columns"),
        (heads.BinomialHead, [[1, 0], [2**26, 1]], "below 67,108,864, but row 1"),
        (heads.DirichletHead, [[0.5, 0.5], [0.5, 0.6]], "sum to 1, but row 1"),
        (heads.DirichletHead, [[0.5, 0.5], [0, 1]], "positive shares.*row 1"),
        (heads.DirichletMultinomialHead, [[1, 2], [1, -2]], "row 1"),
        (heads.MultivariateNormalHead, [1, 2], "2 columns or more"),
        (heads.MultivariateNormalHead, np.ones((2, 51)), "up to 50 columns"),
        (heads.QuantileHead, [[1, 2]], "one column"),
    ],
)
def test_a_target_outside_the_support_is_refused(head, y, message):
    with pytest.raises(ValueError, match=message):
        head().fit(y)
