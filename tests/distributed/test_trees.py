"""Boosted trees on Dask, against the local fit of the same rows."""

import logging

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from headwood import BoostedTreesClassifier, BoostedTreesRegressor
from headwood.boosting.remote import builder, link
from headwood.heads import BinaryHead, Head, NormalHead, QuantileHead
from tests.distributed.partitions import cut, cut_frame, is_released, kill_a_worker

N_ROWS, BOUNDS = 3000, [0, 1, 700, 700, 1900, 2000]
rng = np.random.default_rng(0)
X = rng.normal(size=(N_ROWS, 20))
Y = X[:, 0] * X[:, 1] + np.sin(2 * X[:, 2]) + X[:, 3] + 0.3 * rng.normal(size=N_ROWS)
X, Y = X[np.argsort(Y)], np.sort(Y)  # so that each partition lacks a class
X[2500:, 0] = np.nan  # gaps on one worker only
X[:, 4:12] *= rng.random((N_ROWS, 8)) < 0.05  # rare columns, which workers bundle differently
CLASSES = np.array(["low", "middle", "high"])[np.digitize(Y, [-1, 1])]
LABELS = np.where(rng.random((N_ROWS, 8)) < 0.1, np.nan, X[:, 12:] + Y[:, np.newaxis] > 0)
WEIGHTS = rng.integers(4, size=N_ROWS) * (np.arange(N_ROWS) // 100 != 19) * rng.random(N_ROWS)


class Watcher:
    """A callback that calls `act` with the number of each finished round."""

    def __init__(self, act):
        self.act, self.n_rounds = act, 0

    def setup(self, estimator, context):
        pass

    def teardown(self, estimator, context):
        pass

    def on_fit_task_begin(self, estimator, context):
        pass

    def on_fit_task_end(self, estimator, context):
        if context.task_name != "round":
            return False
        self.n_rounds += 1
        return bool(self.act(self.n_rounds))


def regressor(*loss, **options):
    return BoostedTreesRegressor(*loss, **{"max_iter": 4, "random_state": 0} | options)


def classifier(**options):
    return BoostedTreesClassifier(**{"max_iter": 4, "random_state": 0} | options)


def assert_identical(model, local):
    for name in ("baseline", "splits", "values", "counts", "weights"):
        ours, theirs = getattr(model._forest, name), getattr(local._forest, name)
        assert ours.tobytes() == theirs.tobytes(), name


def frame(seed):
    generator = np.random.default_rng(seed)
    shop, kind = np.sort(generator.integers(150, size=N_ROWS)), generator.integers(5, size=N_ROWS)
    table = pd.DataFrame({"shop": shop.astype(str), "kind": pd.Categorical(kind)})
    table["size"] = np.where(kind == 1, np.nan, generator.normal(size=N_ROWS))
    y = np.sin(shop) + kind % 2 + table["size"].fillna(2) + 0.3 * generator.normal(size=N_ROWS)
    return table, y


RANDOM = {"subsample": 0.7, "max_features": 0.4, "split_noise": 10}
RISING = [0, 0, 0, 1] + [0] * 16
CASES = {
    "binary": (classifier(), Y > 0, None),
    "classes": (classifier(class_weight="balanced"), CLASSES, None),
    "a class without weight": (classifier(class_weight={"low": 0}), CLASSES, WEIGHTS),
    "labels in one tree": (classifier(multi_output="shared", **RANDOM), LABELS, WEIGHTS),
    "random": (regressor(max_leaf_nodes=200, min_samples_leaf=2, **RANDOM), Y, WEIGHTS),
    "constrained": (regressor(monotonic_cst=RISING, interaction_cst="pairwise"), Y, None),
    "dropout": (regressor(dropout_rate=0.5, max_depth=3, max_iter=8), Y, None),
    "offset": (regressor("poisson", offset_column=13), np.round(np.exp(Y / 2)), None),
    "huber": (regressor("huber"), Y, WEIGHTS),
    "median": (regressor("absolute_error"), Y, None),
    "quantiles": (regressor(head=QuantileHead(calibrate=False)), Y, WEIGHTS),
    "normal": (regressor(head=NormalHead(calibrate=False), offset_column=13), Y, None),
    "nothing to split": (regressor(min_samples_leaf=N_ROWS), Y, None),
}


@pytest.mark.parametrize("case", CASES)
def test_the_model_has_the_bits_of_the_local_one(client, case):
    model, y, weights = CASES[case]
    lazy_weights = None if weights is None else cut(weights, [5])
    fitted = clone(model).fit(cut(X, BOUNDS), cut(y, [1500], known=False), lazy_weights)
    assert_identical(fitted, clone(model).fit(X, y, weights))


def test_sparse_chunks_and_several_threads(client):
    wide = sparse.hstack([X, sparse.random(N_ROWS, 300, 0.02, rng=0)], format="csr")
    model = regressor(min_samples_leaf=3, n_jobs=3)
    assert_identical(clone(model).fit(cut(wide, BOUNDS), Y), model.fit(wide, Y))


def test_more_rows_than_the_sample(client):
    many = np.random.default_rng(1).normal(size=(450_000, 3)).astype(np.float32)
    y, model = many[:, 0] * many[:, 1] + 5, regressor("huber", early_stopping=False)
    assert_identical(clone(model).fit(cut(many, [9, 130_000, 300_001]), y), model.fit(many, y))


def test_little_memory_for_histograms(client, monkeypatch):
    monkeypatch.setattr(builder, "POOL_BYTES", 200_000)
    monkeypatch.setattr(builder, "TRIP_BYTES", 200_000)
    assert_identical(regressor().fit(cut(X, BOUNDS), Y), regressor().fit(X, Y))


def test_a_warm_start_continues_as_a_local_one(client):
    models = [regressor(warm_start=True, dropout_rate=0.5) for _ in range(2)]
    for rounds in (3, 6):
        models[0].set_params(max_iter=rounds).fit(cut(X, BOUNDS), Y, WEIGHTS)
        models[1].set_params(max_iter=rounds).fit(X, Y, WEIGHTS)
    assert_identical(*models)
    stages = [stage.compute() for stage in models[0].staged_predict(cut(X, [9]))]
    assert_allclose(stages, list(models[1].staged_predict(X)), atol=1e-12)


def test_a_head_in_numpy(client):
    class Linear(Head):  # without a hessian
        def pointwise_loss(self, y, raw):
            return np.abs(raw - y)

        def gradient_hessian(self, y, raw):
            return np.sign(raw - y), np.zeros_like(raw)

    fitted, local = (regressor(head=Linear()).fit(rows, Y) for rows in (cut(X, BOUNDS), X))
    assert_allclose(fitted.predict(X), local.predict(X), atol=1e-6)


@pytest.mark.parametrize("loss", ["squared_error", "absolute_error"])
def test_levels_and_their_statistics_are_merged(client, loss):
    (table, y), (fresh, _) = frame(0), frame(1)
    lazy = cut_frame(table.assign(y=y), BOUNDS)
    fitted = regressor(loss).fit(lazy.drop(columns="y"), lazy["y"], WEIGHTS)
    local = regressor(loss).fit(table, y, WEIGHTS)
    assert len(fitted._forest.statistics.keys) > 100
    assert_allclose(fitted.predict(fresh), local.predict(fresh), atol=1e-6)


def test_pairs_of_levels_are_found_as_in_a_local_fit(client):
    codes = np.random.default_rng(2).integers([40, 4], size=(N_ROWS, 2))
    table, y = pd.DataFrame(codes.astype(str), columns=["a", "b"]), np.sin(codes.prod(axis=1))
    model = regressor(max_iter="auto", learning_rate=1, n_iter_no_change=1, tol=0.05)
    held_out = {"X_val": table[2500:], "y_val": y[2500:]}
    fitted = clone(model).fit(cut_frame(table[:2500], [10, 900]), y[:2500], **held_out)
    model.fit(table[:2500], y[:2500], **held_out)
    assert [0, 1] in fitted._forest.statistics.crosses[:, :2].tolist()
    assert_allclose(fitted.predict(table), model.predict(table), atol=1e-6)


def test_tags(client):
    tags = pd.Series([["sun"] * (y > 1) + ["rain"] * (y < -1) for y in Y.tolist()])
    fitted = classifier().fit(cut(X, BOUNDS), cut_frame(tags, [400]))
    assert fitted.labels_.tolist() == ["rain", "sun"]
    assert_identical(fitted, classifier().fit(X, tags))


@pytest.mark.parametrize(("scoring", "is_lazy"), [("loss", True), ("accuracy", False)])
def test_stopping_on_given_rows(client, scoring, is_lazy):
    model = classifier(
        max_iter=40, max_leaf_nodes=8, learning_rate=0.5, n_iter_no_change=2, scoring=scoring
    )
    rows = {"X_val": X[1::2], "y_val": CLASSES[1::2], "sample_weight_val": WEIGHTS[1::2]}
    lazy = {name: cut(data, [500]) if is_lazy else data for name, data in rows.items()}
    fitted = clone(model).fit(cut(X[::2], [400, 900]), CLASSES[::2], **lazy)
    model.fit(X[::2], CLASSES[::2], **rows)
    assert 1 < fitted.n_iter_ < 40
    assert_identical(fitted, model)
    assert_allclose(fitted.validation_score_, model.validation_score_)
    assert_allclose(fitted.train_score_, model.train_score_)


def test_held_out_rows_do_not_depend_on_the_partitions(client):
    model = classifier(early_stopping=True, head=BinaryHead(threshold="f1"))
    one, other = (clone(model).fit(cut(X, bounds), Y > 2) for bounds in (BOUNDS, [2990]))
    assert_identical(one, other)
    assert one._forest.n_rows == 0.9 * N_ROWS
    assert one.head_.thresholds_ == other.head_.thresholds_ != 0.5


def test_pilots_and_the_refit(client):
    (table, y), (fresh, truth) = frame(0), frame(1)
    model = BoostedTreesClassifier(learning_rate=0.6, n_iter_no_change=3, random_state=0)
    fitted = clone(model).fit(cut_frame(table, BOUNDS), y > 1)
    scores = [
        roc_auc_score(truth > 1, m.predict_raw(fresh)) for m in (fitted, model.fit(table, y > 1))
    ]
    assert fitted._forest.n_rows == N_ROWS
    assert scores[0] > scores[1] - 0.01


def test_calibrated_intervals(client):
    (table, y), (fresh, truth) = frame(0), frame(1)
    model = regressor(head=NormalHead(), max_leaf_nodes=4, max_iter="auto", learning_rate=0.8)
    model.set_params(n_iter_no_change=1, tol=0.1)
    low, high = model.fit(cut_frame(table, BOUNDS), y).predict_interval(fresh).T
    assert np.mean((low <= truth) & (truth <= high)) == pytest.approx(0.9, abs=0.04)


def test_a_worker_killed_within_a_tree_changes_nothing(client, monkeypatch, caplog):
    model, send, n_sent = classifier(dropout_rate=0.3, **RANDOM), link.Link._send, []

    def send_after_killing(self, step):
        n_sent.append(1)
        if len(n_sent) == 75:
            kill_a_worker(client)
        return send(self, step)

    monkeypatch.setattr(link.Link, "_send", send_after_killing)
    with caplog.at_level(logging.INFO, "headwood.distributed"):
        fitted = clone(model).fit(cut(X, BOUNDS), CLASSES)
    assert caplog.records[-1].shards_rebuilt == 1
    assert_identical(fitted, model.fit(X, CLASSES))
    assert is_released(client)


def test_callbacks_run_once_on_the_client_and_can_stop(client):
    watcher = Watcher(lambda round: round == 3)
    assert regressor().set_callbacks(watcher).fit(cut(X, BOUNDS), Y).n_iter_ == 3
    assert watcher.n_rounds == 3


def test_an_interrupt_releases_the_cluster_and_keeps_the_old_model(client):
    def interrupt(round):
        raise KeyboardInterrupt

    model = regressor().fit(X, Y)
    before = model.predict(X)
    with pytest.raises(KeyboardInterrupt) as caught:
        model.set_callbacks(Watcher(interrupt)).fit(cut(X, BOUNDS), -Y)
    assert is_released(client), caught  # although the traceback is still alive
    assert_array_equal(model.predict(X), before)


def test_a_tree_takes_few_round_trips(client, caplog):
    with caplog.at_level(logging.INFO, "headwood.distributed"):
        for rounds in (2, 12):
            regressor(max_iter=rounds, learning_rate=0.1).fit(cut(X, BOUNDS), Y)
    short, long = (record.round_trips for record in caplog.records[-2:])
    assert (long - short) / 10 < 14  # where one split at a time would take 31
