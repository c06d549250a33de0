"""Online estimators on a cluster come close to a local fit."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone

from headwood import OnlineClassifier, OnlineRegressor, SDCAClassifier
from headwood.distributed.cluster import Cluster
from headwood.distributed.dealing import are_unlike
from headwood.distributed.reading import read_training
from headwood.distributed.shards import Part
from headwood.heads import MultiLabelHead, NormalHead
from headwood.online.remote import Passes
from headwood.online.shard import Shard
from headwood.optimizers import FTRL, Adam
from tests.distributed.listeners import AtStep, InProcess, traffic
from tests.distributed.partitions import cut, cut_frame, is_released, kill_a_worker
from tests.linear.cases import objective, table, target, text

TALL, TEXT = table(12_000, 6), text(12_000, 600, 10)
HALVES = [6000]


def loss_of(estimator, X, y):
    return estimator.evaluate(X, y)["loss"]


@pytest.mark.parametrize(
    ("estimator", "X", "loss"),
    [
        (OnlineClassifier(), TALL, "log_loss"),
        (OnlineClassifier(), TEXT, "multinomial"),
        (OnlineClassifier(average=0.999, class_probs=[0.5, 0.5]), TEXT, "log_loss"),
        (OnlineClassifier(optimizer=Adam(0.02), batch_size=8), TEXT, "log_loss"),
        (OnlineRegressor(), TEXT, "squared_error"),
        (OnlineRegressor("poisson"), TALL, "poisson"),
    ],
)
def test_rows_sorted_by_target_are_learnt_as_well(client, estimator, X, loss):
    y = target(X, loss)
    order = np.argsort(y, kind="stable")
    X, y, estimator = X[order], y[order], clone(estimator).set_params(random_state=0)
    local, found = clone(estimator).fit(X, y), estimator.fit(cut(X, [0, 1, 7000]), y)
    assert loss_of(found, X, y) < 1.02 * loss_of(local, X, y)
    assert found.progressive_loss_ == pytest.approx(local.progressive_loss_, rel=0.15)
    assert found.n_steps_ == pytest.approx(local.n_steps_, abs=10)


@pytest.mark.parametrize("optimizer", [None, FTRL(0.5)])
@pytest.mark.parametrize(("l2", "l1"), [(5, 0), (0, 2)])
def test_penalties_keep_their_strength(client, optimizer, l2, l1):
    y, penalties = target(TEXT), {"l2_regularization": l2, "l1_regularization": l1}
    best = SDCAClassifier(**penalties).fit(TEXT, y)
    found = OnlineClassifier(optimizer=optimizer, max_iter=15, random_state=0, **penalties)
    found.fit(cut(TEXT, HALVES), y)
    reached = objective("log_loss", TEXT, y, np.ones(len(y)), l2, l1, found.coef_, found.intercept_)
    assert reached < 1.01 * best.objective_
    assert np.abs(found.coef_).sum() == pytest.approx(np.abs(best.coef_).sum(), rel=0.1)
    if optimizer and l1:
        assert np.count_nonzero(found.coef_) < 1.2 * np.count_nonzero(best.coef_)


@pytest.mark.parametrize(
    "parameters",
    [{}, {"l1_regularization": 1, "average": 0.99}, {"optimizer": FTRL(), "l2_regularization": 1}],
)
def test_one_shard_in_order_is_a_local_fit(client, parameters):
    X, y = TEXT[:2000], target(TEXT, "poisson")[:2000]
    estimator = OnlineRegressor(shuffle=False, max_iter=2, offset_column=5, **parameters)
    local, found = clone(estimator).fit(X, y), estimator.fit(cut(X, []), y)
    assert_allclose(found.predict(X), local.predict(X), atol=0.02)


def test_a_worker_with_one_row(client):
    y = target(TEXT)
    found, local = (OnlineClassifier(random_state=0).fit(X, y) for X in (cut(TEXT, [1]), TEXT))
    assert loss_of(found, TEXT, y) < 1.01 * loss_of(local, TEXT, y)
    assert found.n_steps_ == local.n_steps_


@pytest.mark.parametrize("share", [0.004, 0.5])
def test_only_unlike_partitions_are_dealt(client, share):
    y = np.random.default_rng(0).random(len(TALL)) < share
    for labels, expected in (y, False), (np.sort(y), True):
        with Cluster() as cluster:
            data = read_training(OnlineClassifier(), cluster, cut(TALL, HALVES), labels, None)
            assert are_unlike(cluster, data) == expected


def test_sixteen_workers_learn_rare_columns():
    """Shards in this process stand in for the workers."""
    X = text(20_000, 10_000, 20)
    y, found = target(X), OnlineClassifier(l2_regularization=1, random_state=0)
    local, plan = clone(found).fit(X, y), found.fit(X[:99], y[:99])._make_plan()
    parts = [Part(local._read_labelled(X[k::16], y[k::16], None), k) for k in range(16)]
    found._start(X.shape[1], plan)
    shards = InProcess(Shard(found._schema, plan, 0, 0, [part], [], 1) for part in parts)
    passes = Passes(found, shards, len(y))
    for number in range(5):
        passes.run(is_repeat=number > 0)
    assert np.linalg.norm(found.coef_ - local.coef_) < 0.3 * np.linalg.norm(local.coef_)


def test_columns_of_another_scale_in_each_partition(client):
    X = TALL * np.where(np.arange(len(TALL))[:, np.newaxis] < 6000, [1, 1e-4] * 3, [1e-4, 1] * 3)
    y = target(X)
    found = OnlineClassifier(random_state=0).fit(cut(X, HALVES), y)
    assert loss_of(found, X, y) < 1.02 * loss_of(SDCAClassifier().fit(X, y), X, y)


def test_frames_weights_and_a_stream_that_follows(client):
    frame = pd.DataFrame(TALL, columns=list("abcdef"))
    frame["city"] = ["north"] * 6000 + ["south", "west"] * 3000
    y, weights = TALL[:, 0] + 1e6 + 2 * (frame["city"] == "west").to_numpy(), np.ones(len(TALL))
    y[::5], weights[::5] = -1, 0
    found = OnlineRegressor(random_state=0).fit(cut_frame(frame, [10, 6000]), y, weights)
    assert found.score(frame, y, weights) > 0.999
    assert found.partial_fit(frame, y, weights).score(frame, y, weights) > 0.999
    with pytest.raises(TypeError, match="partial_fit takes a chunk in memory"):
        found.partial_fit(cut_frame(frame, HALVES), y)


def test_early_stopping_keeps_the_best_pass(client):
    X = text(4000, 6000, 10)
    y, estimator = target(X), OnlineClassifier(max_iter=30, random_state=0)
    for X_val in (X[3000:], cut(X[3000:], [100])):
        estimator.fit(cut(X[:3000], [1500]), y[:3000], X_val=X_val, y_val=y[3000:])
        assert estimator.n_iter_ < 30
        best = -estimator.validation_score_.max()
        assert loss_of(estimator, X[3000:], y[3000:]) == pytest.approx(best)
    estimator.set_params(early_stopping=True, validation_fraction=1000).fit(cut(X, [2000]), y)
    assert estimator.n_steps_ % 3000 == 0
    assert estimator.n_iter_ < 30


def test_heads_learn_from_held_out_rows(client):
    y = TALL[:, 0] + np.random.default_rng(0).normal(size=len(TALL))
    found = OnlineRegressor(head=NormalHead(), random_state=0).fit(cut(TALL, HALVES), y)
    low, high = found.predict_interval(TALL, 0.8).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.8, abs=0.04)
    labels = np.column_stack([y > 3, y < -3]).astype(float)
    labels[:6000, 0] = np.nan
    found = OnlineClassifier(head=MultiLabelHead(threshold="f1"), random_state=0)
    assert (found.fit(cut(TALL, HALVES), labels).head_.thresholds_ < 0.5).all()


def test_only_touched_columns_travel(client, caplog):
    wide = sparse.hstack([TEXT, sparse.csr_array((12_000, 1_000_000))], format="csr")
    estimator = OnlineClassifier(max_iter=1, random_state=0)
    y = target(TEXT)
    narrow, wide = (traffic(caplog, estimator.fit, cut(X, HALVES), y) for X in (TEXT, wide))
    assert wide.bytes_sent + wide.bytes_received < 1.2 * (narrow.bytes_sent + narrow.bytes_received)


def test_a_killed_worker_changes_nothing(client, caplog):
    y, listener = target(TEXT), AtStep(2, lambda: kill_a_worker(client))
    X, y = TEXT[np.argsort(y, kind="stable")], np.sort(y)  # so that the dealt rows are lost
    estimator = OnlineClassifier(random_state=0)
    calm = clone(estimator).fit(cut(X, HALVES), y)
    found = estimator.set_callbacks(listener)
    assert traffic(caplog, found.fit, cut(X, HALVES), y).shards_rebuilt == 1
    assert_allclose(found.coef_, calm.coef_, atol=1e-4)
    assert listener.n_steps == 5
    assert is_released(client)


def test_a_failed_warm_start_keeps_the_model_and_frees_the_cluster(client):
    y, broken = target(TALL), TALL.copy()
    broken[8000, 4] = np.nan
    estimator = OnlineClassifier(warm_start=True, max_iter=1).fit(TALL, y)
    coef = estimator.coef_
    with pytest.raises(ValueError, match="NaN or infinity in column 4"):
        estimator.fit(cut(broken, HALVES), y)
    assert_array_equal(estimator.coef_, coef)
    assert is_released(client)
    assert estimator.fit(cut(TALL, HALVES), y).n_steps_ == 2 * len(y)
