"""SDCA on a cluster ends at the optimum of a local fit, and its gap is as true."""

import tracemalloc
from copy import copy, deepcopy

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from headwood import SDCAClassifier, SDCAClassifierCV, SDCARegressor, SDCARegressorCV
from headwood.distributed.held import ROOT, Held, Notes, carry_out
from headwood.heads import MultiLabelHead
from headwood.linear.problem import Watcher
from headwood.linear.rows import Rows
from headwood.linear.sharded import ShardedProblem
from tests.distributed.listeners import AtStep, InProcess, traffic
from tests.distributed.partitions import cut, cut_frame, is_released, kill_a_worker
from tests.linear.cases import LOSSES, model, objective, table, target, text

TALL, TEXT = table(9000, 6), text(1200, 400, 12)


def assert_same_optimum(found, local):
    """Each one's lower bound must lie below the other's objective."""
    assert found.dual_gap_ <= found.tol * found.objective_
    assert found.objective_ - found.dual_gap_ <= local.objective_ * (1 + 1e-12)
    assert local.objective_ - local.dual_gap_ <= found.objective_ * (1 + 1e-12)


@pytest.mark.parametrize("loss", LOSSES)
@pytest.mark.parametrize(("X", "l2", "l1"), [(TALL, 0, 2), (TEXT, 1, 0.1)], ids=["tall", "text"])
def test_rows_sorted_by_target_reach_the_optimum(client, loss, X, l2, l1):
    y = target(X, loss)
    order = np.argsort(y, kind="stable")
    X, y, weights = X[order], y[order], np.arange(len(y)) % 3.0
    found = model(loss, l2, l1).fit(cut(X, [0, 2, len(y) * 2 // 3]), y, weights)
    assert_same_optimum(found, model(loss, l2, l1, tol=1e-7).fit(X, y, weights))
    truth = objective(loss, X, y, weights, l2, l1, found.coef_, found.intercept_)
    assert found.objective_ == pytest.approx(truth, rel=1e-10)


def test_the_ascent_alone_solves_partitions_that_are_alike(client, monkeypatch):
    monkeypatch.setattr("headwood.linear.solve.minimise", None)
    X = text(6000, 400, 12)
    y = target(X)
    found = model(n_jobs=2).fit(cut(X, [3000]), y)
    assert_same_optimum(found, model().fit(X, y))
    assert found.n_iter_ <= 15


@pytest.mark.parametrize("loss", ["log_loss", "hinge", "multinomial", "poisson"])
def test_many_shards_of_which_some_are_empty(loss):
    y, local = target(TEXT, loss), model(loss)
    data = local._read_training(TEXT, y, None)
    with local._training(data, 1.0, keeps_dual=False) as problem:
        pieces = np.split(np.argsort(y), [0, 1, 1, 200, 400, 600, 800, 1000])
    shards = InProcess({ROOT: problem.rows(piece)} for piece in pieces)
    notes = Notes(lambda *request: deepcopy(shards.call(carry_out, *request)))
    settings = local._settings() | {"loss": problem.loss, "l2": 1.0}
    sharded, found = ShardedProblem.pose(notes, Held(notes, ROOT), **settings), copy(local)
    found._publish(sharded, local._solve(sharded, Watcher()))
    assert_same_optimum(found, local.fit(TEXT, y))
    sharded.total(sharded.each(Rows.estimate_lengths))
    assert all(len(values) < 8 for values in shards)  # the solver's arrays have been dropped


def test_the_gap_of_an_unfinished_fit_is_true(client):
    y = target(TEXT)
    with pytest.warns(match="After 2 iterations"):
        found = model(l2=0.01, max_iter=2).fit(cut(TEXT, [500]), y)
    assert 0 < found.objective_ - model(l2=0.01, tol=1e-9).fit(TEXT, y).objective_ < found.dual_gap_


@pytest.mark.parametrize(("X", "n_labels"), [(TALL[:1200], 4), (TEXT, 10)], ids=["tall", "text"])
def test_labels_that_are_unknown_or_constant(client, X, n_labels):
    y = np.column_stack([target(X, seed=seed) for seed in range(n_labels)]).astype(float)
    y[:700, 0], y[::3, 1], y[:, 2], y[:700, 3] = np.nan, np.nan, 0, 0
    found, local = model().fit(cut(X, [700]), cut(y, [100])), model().fit(X, y)
    assert_same_optimum(found, local)
    assert not found.coef_[2].any()
    assert found.intercept_[2] == pytest.approx(local.intercept_[2])


def test_frames_with_levels_offsets_and_class_weights(client):
    frame = pd.DataFrame(TALL[:600, :3], columns=["a", "b", "offset"])
    frame["city"] = pd.Series(["north"] * 300 + ["south", "west", None] * 100)
    counts = target(TALL[:600], "poisson")
    for estimator, y in [
        (SDCARegressor("poisson", offset_column="offset"), counts),
        (SDCARegressor(l2_regularization=0, fit_intercept=False), TALL[:600, 4:]),
        (SDCARegressor("huber", huber_delta=1e-6), TALL[:600, 4]),
        (SDCAClassifier(class_weight="balanced"), np.where(counts > 1, "many", "few")),
    ]:
        local = clone(estimator.set_params(tol=1e-7, random_state=0)).fit(frame, y)
        found = estimator.fit(cut_frame(frame, [20, 300, 300]), y)
        assert_same_optimum(found, local)
        assert found.coef_names_.tolist() == local.coef_names_.tolist()
        assert_allclose(found.predict_raw(frame), local.predict_raw(frame), atol=0.02)


def test_thresholds_are_tuned_on_held_out_rows(client):
    y = np.column_stack([TALL[:, 0] + 2 * TALL[:, 5] > 5, TALL[:, 1] + 2 * TALL[:, 4] > 5])
    X, estimator = TALL[:, :3].copy(), SDCAClassifier(head=MultiLabelHead(threshold="f1"))
    f1 = estimator.set_params(random_state=0).fit(cut(X, [4000]), y).evaluate(X, y)["macro_f1"]
    assert f1 > clone(estimator).fit(X, y).evaluate(X, y)["macro_f1"] - 0.03
    assert f1 > SDCAClassifier().fit(X, y).evaluate(X, y)["macro_f1"] + 0.03


def test_a_warm_start_goes_on_from_a_local_fit(client):
    y = target(TEXT)
    local = model(tol=1e-8).fit(TEXT, y)
    warm = model(warm_start=True).fit(TEXT, y).set_params(max_iter=2, tol=0.5)
    assert warm.fit(cut(TEXT, [600]), y).objective_ < 1.02 * local.objective_
    assert_same_optimum(warm.set_params(max_iter=99, tol=1e-4).fit(TEXT, y), local)


@pytest.mark.parametrize(
    ("estimator", "loss"),
    [(SDCAClassifierCV(class_weight={0: 2}), "log_loss"), (SDCARegressorCV(), "squared_error")],
)
def test_cross_validation_chooses_as_a_local_one(client, estimator, loss):
    X, y = table(900, 40), target(table(900, 40), loss)
    estimator = clone(estimator).set_params(l2_regularizations=[1e4, 300, 3], cv=3, random_state=0)
    local, found = clone(estimator).fit(X, y), estimator.fit(cut(X, [400]), y)
    assert found.l2_regularization_ == local.l2_regularization_
    assert_allclose(found.scores_.mean(axis=0)[:2], local.scores_.mean(axis=0)[:2], rtol=0.05)
    assert_same_optimum(found, local)
    with pytest.raises(ValueError, match="scoring must be 'loss'"):
        estimator.set_params(scoring="r2").fit(cut(X, [400]), y)


@pytest.mark.parametrize("X", [TALL, TEXT], ids=["newton", "ascent"])
def test_a_killed_worker_does_not_change_the_optimum(client, caplog, X):
    y, listener = target(X), AtStep(2, lambda: kill_a_worker(client))
    found = model(tol=1e-8).set_callbacks(listener)
    assert traffic(caplog, found.fit, cut(X, [X.shape[0] // 2]), y).shards_rebuilt == 1
    assert_same_optimum(found, model(tol=1e-10).fit(X, y))
    assert listener.n_steps == found.n_iter_ > 2
    assert is_released(client)


def test_a_failed_fit_keeps_the_model_and_frees_the_cluster(client):
    def interrupt():
        raise KeyboardInterrupt

    y, broken = target(TALL), TALL.copy()
    broken[8000, 4] = np.nan
    estimator = model().fit(TALL, y)
    coef = estimator.coef_
    with pytest.raises(ValueError, match="NaN or infinity in column 4"):
        estimator.fit(cut(broken, [4000]), y)
    with pytest.raises(KeyboardInterrupt):
        estimator.set_callbacks(AtStep(1, interrupt)).fit(cut(TALL, [4000]), y)
    assert estimator.coef_ is coef
    assert is_released(client)


def test_neither_the_client_nor_the_traffic_grows_with_the_rows(client, caplog):
    def measure(n_rows):
        X = da.random.default_rng(0).normal(size=(n_rows, 3), chunks=(n_rows // 2, 3))
        tracemalloc.start()
        record = traffic(caplog, model().fit, X, X[:, 0] + X[:, 1] ** 3 > 0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return np.array([peak, record.bytes_sent + record.bytes_received])

    assert (measure(1_200_000) < 1.5 * measure(300_000)).all()
