"""Every distribution head in the tree and online engines."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from headwood import BoostedTreesRegressor, OnlineRegressor, SDCARegressor, heads, scorer
from tests.uncertainty.families import FAMILIES, every_family, linear_world, noisy

every_engine = pytest.mark.parametrize("engine", [BoostedTreesRegressor, OnlineRegressor])


@every_engine
@every_family
def test_it_comes_near_the_true_likelihood(engine, family):
    X, y, _ = linear_world(family, 3000, 0)
    X_new, y_new, truth = linear_world(family, 3000, 1)
    model = engine(head=family.head(), random_state=0).fit(X, y)
    head, metrics = model.head_, model.evaluate(X_new, y_new)
    assert head.compiled_loss() is not None
    targets = head.targets(y_new)
    best = head.mean_loss(targets, truth, None)
    constant = head.mean_loss(targets, 0 * truth + head.baseline(targets, None, None), None)
    assert metrics["loss"] - best < 0.2 * (constant - best)
    assert model.score(X_new, y_new) == pytest.approx(metrics["r2"], abs=1e-12)
    assert metrics["r2"] > 0
    if head.has_intervals:
        assert 0.86 < metrics["coverage"] < 0.94
    if head.spreads.stop > head.spreads.start:
        first = head.spreads.start
        assert np.corrcoef(model.predict_raw(X_new)[:, first], truth[:, first])[0, 1] > 0.7


@pytest.mark.parametrize("head", [*(family.head for family in FAMILIES), heads.QuantileHead])
def test_sdca_names_an_estimator_that_can(head):
    family = next((family for family in FAMILIES if family.head is head), FAMILIES[0])
    X, y, _ = linear_world(family, 30, 0)
    with pytest.raises(ValueError, match="BoostedTreesRegressor"):
        SDCARegressor(head=head()).fit(X, y)


@every_engine
@pytest.mark.parametrize(
    "head",
    [
        heads.NormalHead,
        heads.StudentTHead,
        heads.GammaHead,
        heads.LogNormalHead,
        heads.QuantileHead,
    ],
)
@pytest.mark.parametrize(("unit", "weight"), [(1e-9, 1e-3), (1e12, 1e4)])
def test_the_units_of_y_and_of_the_weights_do_not_matter(engine, head, unit, weight):
    X, y = noisy("uneven", 500, 0)
    plain = engine(head=head(), random_state=0).fit(X, y + 20).predict_interval(X)
    model = engine(head=head(), random_state=0).fit(X, (y + 20) * unit, np.full(500, weight))
    difference = np.abs(model.predict_interval(X) / unit - plain).mean()
    assert difference < 0.1 * np.diff(plain).mean()


@every_engine
def test_each_column_of_a_multivariate_normal_has_its_own_unit(engine):
    X, y, _ = linear_world(FAMILIES[-1], 1000, 0)
    units = np.array([1e-4, 1e4, 1])  # of product 1, which leaves the density as it is
    plain, scaled = (
        engine(head=heads.MultivariateNormalHead(), random_state=0).fit(X, z).evaluate(X, z)["loss"]
        for z in (y, y * units + 1e5 * units)
    )
    assert scaled == pytest.approx(plain, abs=0.05)


def test_correlation_can_depend_on_x():
    rng = np.random.default_rng(0)
    X, noise = rng.choice([-0.9, 0.9], (2000, 1)), rng.normal(size=(2000, 2))
    y = np.column_stack([noise[:, 0], X[:, 0] * noise[:, 0] + 0.19**0.5 * noise[:, 1]])
    model = BoostedTreesRegressor(head=heads.MultivariateNormalHead(), random_state=0).fit(X, y)
    assert_allclose(model.predict_dist([[-0.9], [0.9]]).cov()[:, 0, 1], [-0.9, 0.9], atol=0.2)
    assert model.predict_interval(X).shape == (2000, 2, 2)


@every_engine
@every_family
@pytest.mark.parametrize("n_rows", [1, 3, 60])
def test_a_constant_target_cannot_make_a_scale_run_away(engine, family, n_rows):
    X, y, _ = linear_world(family, n_rows, 0)
    y = y[:1].repeat(n_rows, axis=0)
    model = engine(head=family.head(), random_state=0).fit(X, y)
    assert np.isfinite(model.evaluate(X, y)["loss"])
    assert_allclose(
        model.predict_dist(X, trials=family.trials).mean()[0],
        family.observed(y)[0],
        rtol=0.7,
        atol=0.6,
    )


@every_engine
def test_one_wild_target_leaves_student_t_unmoved(engine):
    X, y, truth = linear_world(FAMILIES[2], 2000, 0)
    y[1000] = 1e12
    model = engine(head=heads.StudentTHead(), random_state=0).fit(X, y)
    assert np.abs(model.predict(X) - truth[:, 0]).mean() < 0.2


@every_engine
def test_an_offset_moves_the_mean_and_not_the_spread(engine):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.uniform(0, 4, 3000), rng.uniform(size=3000)])
    y = rng.negative_binomial(2, 2 / (2 + 3 * np.exp(X[:, 0])))
    model = engine(head=heads.NegativeBinomialHead(), offset_column=0, random_state=0).fit(X, y)
    batch = model.predict_dist([[0, 0.5], [5, 0.5]])
    assert_allclose(batch.mean(), 3 * np.exp([0, 5]), rtol=0.15)
    assert batch.params["n"][0] == batch.params["n"][1] == pytest.approx(2, rel=0.25)


def test_levels_can_set_the_mean_and_the_spread():
    rng = np.random.default_rng(0)
    levels, (means, logs) = rng.integers(80, size=4000), rng.normal(size=(2, 80))
    X, y = (
        pd.DataFrame({"id": levels.astype(str)}),
        rng.normal(3 * means[levels], np.exp(logs[levels])),
    )
    model = BoostedTreesRegressor(head=heads.NormalHead(), random_state=0).fit(X, 1e30 * y)
    raw = model.predict_raw(X)
    assert np.corrcoef(raw[:, 0], means[levels])[0, 1] > 0.97
    assert np.corrcoef(raw[:, 1], logs[levels])[0, 1] > 0.6


@pytest.mark.parametrize("head", [heads.NormalHead, heads.QuantileHead])
def test_monotone_constraints_hold_for_predictions(head):
    X, y = noisy("uneven", 500, 0)
    model = BoostedTreesRegressor(head=head(), monotonic_cst=[1, 0, 0, 0], random_state=0).fit(X, y)
    sweep = np.column_stack([np.linspace(0, 1, 200), np.full((200, 3), 0.9)])
    assert (np.diff(model.predict(sweep), axis=0) >= 0).all()


def test_a_monotone_mean_leaves_the_spread_free():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(2000, 1))
    y = rng.normal(X[:, 0], np.exp(-3 * X[:, 0]))
    model = BoostedTreesRegressor(head=heads.NormalHead(), monotonic_cst=[1], random_state=0)
    wide, narrow = model.fit(X, y).predict_dist([[0.1], [0.9]]).std()
    assert wide > 5 * narrow
    with pytest.raises(ValueError, match="shares"):
        model.set_params(head=heads.DirichletHead()).fit(X, np.hstack([X, 1 - X]))


@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_trees_take_units_beyond_float32(unit):
    X, y = noisy("uneven", 300, 0)
    plain, scaled = (
        BoostedTreesRegressor(head=heads.NormalHead(), random_state=0).fit(X, z).evaluate(X, z)
        for z in (y, y * unit)
    )
    assert scaled["nll"] - np.log(unit) == pytest.approx(plain["nll"], abs=0.05)


def test_threads_do_not_change_a_model():
    X, y = noisy("uneven", 12_000, 0)
    one, two = (
        BoostedTreesRegressor(head=heads.NormalHead(), max_iter=10, n_jobs=n, random_state=0).fit(
            X, y
        )
        for n in (1, 2)
    )
    assert_array_equal(one.predict_interval(X), two.predict_interval(X))


@every_engine
def test_methods_exist_only_where_the_head_has_them(engine):
    def methods(**parameters):
        return [hasattr(engine(**parameters), f"predict_{name}") for name in ("dist", "interval")]

    assert methods() == methods(loss="quantile", quantile=0.9) == [False, False]
    assert methods(head=heads.QuantileHead()) == [False, True]
    assert methods(head=heads.GammaHead()) == [True, True]
    assert methods(head=heads.DirichletMultinomialHead()) == [True, False]


def test_trials_and_coverage_are_checked():
    X, y, _ = linear_world(FAMILIES[7], 100, 0)
    y[:5] = 0  # rows without trials say nothing
    model = BoostedTreesRegressor(head=heads.BinomialHead()).fit(X, y)
    trials = np.arange(100)
    assert_allclose(model.predict_dist(X, trials=trials).mean(), trials * model.predict(X))
    assert (model.predict_interval(X, trials=trials) <= trials[:, None]).all()
    assert scorer("nll")(model, X, y) == -model.evaluate(X, y)["loss"]
    for bad in (-1, 2.5, np.nan, [1, 2]):
        with pytest.raises(ValueError, match="trials"):
            model.predict_dist(X, trials=bad)
    for bad in (0, 1, 90, np.nan, "0.9"):
        with pytest.raises(ValueError, match="coverage"):
            model.predict_interval(X, bad)
    with pytest.raises(ValueError, match="no trials"):
        OnlineRegressor(head=heads.NormalHead()).fit(X, y[:, 0]).predict_dist(X, trials=3)


@every_family
def test_no_rows_give_no_answers(family):
    X, y, _ = linear_world(family, 40, 0)
    model = BoostedTreesRegressor(head=family.head(), max_iter=2).fit(X, y)
    assert len(model.predict(X[:0])) == len(model.predict_dist(X[:0]).mean()) == 0
    assert len(model.predict_dist(X[:1]).rvs()) == 1
