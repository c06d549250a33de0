"""What all engines share: reading partitions, holding shards, and predicting lazily."""

import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from headwood import BoostedTreesClassifier, BoostedTreesRegressor, OnlineRegressor
from headwood.distributed.cluster import Cluster
from headwood.distributed.reading import read_training
from headwood.distributed.shards import Shards
from headwood.heads import NormalHead
from tests.distributed.partitions import cut, cut_frame, is_released, kill_a_worker

rng = np.random.default_rng(0)
X = rng.normal(size=(300, 3))
Y = X[:, 0] + rng.normal(size=300)
TAGS = pd.Series([["a"] * (a > 0) + ["b"] * (b > 0) for a, b in X[:, :2].tolist()])


def test_importing_headwood_leaves_dask_alone():
    code = "import sys, headwood; sys.exit('dask' in sys.modules or 'distributed' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("y", [cut(Y, [7, 7, 250], known=False), Y, pd.Series(Y), Y.tolist()])
def test_targets_are_cut_where_x_is(client, y):
    with Cluster() as cluster:
        model = BoostedTreesRegressor()
        data = read_training(model, cluster, cut(X, [0, 100, 100, 101]), y, 2.0)
        parts = client.gather(data.parts)
    assert data.lengths.tolist() == [100, 1, 199]
    assert_array_equal(np.concatenate([part.targets[:, 0] for part in parts]), Y)
    assert_array_equal(np.concatenate([part.table.values for part in parts]), X)
    assert is_released(client)


def test_levels_classes_and_class_weights_are_those_of_all_rows(client):
    frame = pd.DataFrame({"x": Y, "city": pd.Series([None] * 100 + ["b"] * 150 + ["a", "z"] * 25)})
    y, weights = np.repeat(["no", "yes", "maybe", "gone"], [50, 200, 25, 25]), np.ones(300)
    weights[275:] = 0
    local, model = (BoostedTreesClassifier(max_iter=1, class_weight="balanced") for _ in "ab")
    expected = local._read_training(frame, y, weights)
    with Cluster() as cluster:
        data = read_training(model, cluster, cut_frame(frame, [100, 250, 275]), y, weights)
        parts = client.gather(data.parts)
    assert model.classes_.tolist() == ["maybe", "no", "yes"]
    assert model._schema.levels[1].tolist() == ["a", "b", "z"]
    assert_array_equal(np.concatenate([part.weights for part in parts]), expected.weights[:275])


def test_a_class_outside_the_sample_is_found(client):
    y = np.arange(600_000) % 2
    y[[1, 2, 3, 4, 5]] = [2, 3, 4, 5, 6]
    model = BoostedTreesClassifier()
    with Cluster() as cluster:
        read_training(model, cluster, da.zeros((len(y), 1), chunks=200_000), cut(y, [9]), None)
    assert model.classes_.tolist() == list(range(7))


@pytest.mark.parametrize(
    ("y", "weights", "message"),
    [
        (cut(Y[1:], [5], known=False), None, "X has 300 rows, and y has 299"),
        (Y, np.ones(7), "sample_weight has 7"),
        (Y, cut(np.zeros(300), [5]), "zero for every row"),
        (Y, np.arange(300) - 1.0, "In partition 0: sample_weight must not be negative"),
        (None, None, "requires y"),
    ],
)
def test_bad_input_is_refused_and_released(client, y, weights, message):
    with pytest.raises(ValueError, match=message), Cluster() as cluster:
        read_training(BoostedTreesRegressor(), cluster, cut(X, [100]), y, weights)
    assert is_released(client)


def test_a_lost_shard_is_rebuilt_and_asked_again(client):
    recovered = []
    with Cluster() as cluster:
        data = read_training(BoostedTreesRegressor(), cluster, cut(X, [75, 150, 225]), Y, None)
        shards = Shards(cluster, [data], lambda parts, n_threads: parts, None, recovered.append)

        def total(parts):
            return sum(part.data.targets.sum() for part in parts)

        before = shards.call(total)
        kill_a_worker(client)
        assert shards.call(total) == before
        with pytest.raises(ZeroDivisionError):
            shards.call(lambda parts: 1 / 0)
    assert (len(before), len(recovered)) == (2, 1)
    assert sum(before) == pytest.approx(Y.sum())
    assert is_released(client)


@pytest.mark.parametrize(
    "method",
    ["predict", "predict_proba", "predict_log_proba", "decision_function", "apply"],
)
@pytest.mark.parametrize("y", [Y > 0, np.digitize(Y, [-1, 1]).astype(str), TAGS])
def test_predictions_are_lazy_and_equal_local_ones(method, y):
    model = BoostedTreesClassifier(max_iter=3).fit(X, y)
    expected = getattr(model, method)(X)
    for lazy in (cut(X, [0, 10]), cut(sparse.csr_array(X), [10], False), da.from_array(X, (99, 2))):
        answer = getattr(model, method)(lazy)
        assert isinstance(answer, da.Array)
        assert answer.compute().tolist() == list(map(_plain, expected))


def _plain(row):
    return row.tolist() if isinstance(row, np.ndarray | np.generic) else row


def test_frames_distributions_and_scores(client):
    frame = pd.DataFrame(X, columns=list("abc")).assign(d=np.where(Y > 0, "up", "down"))
    model = BoostedTreesRegressor(head=NormalHead(), max_iter=3).fit(frame, Y)
    lazy = cut_frame(frame, [0, 120])
    assert_allclose(model.predict_interval(lazy, 0.8), model.predict_interval(frame, 0.8))
    assert_allclose(model.predict_contributions(lazy), model.predict_contributions(frame))
    means = [part.compute().mean() for part in model.predict_dist(lazy)]
    assert_allclose(np.concatenate(means), model.predict(frame))
    assert model.evaluate(lazy, cut(Y, [9]), Y**2) == model.evaluate(frame, Y, Y**2)
    assert model.score(lazy, Y) == model.score(frame, Y)
    with pytest.raises(ValueError, match="feature names should match"):
        model.predict(lazy[list("abc")])


def test_lazy_predictions_keep_the_model_of_their_call():
    rows = rng.normal(size=(200, 3))
    model = OnlineRegressor().fit(rows, rows[:, 0])
    before, lazy = model.predict(rows), model.predict(da.from_array(rows, chunks=(50, 3)))
    model.partial_fit(rows, -5 * rows[:, 0])
    assert_allclose(lazy.compute(scheduler="sync"), before)


def test_tags_that_dask_has_printed_are_refused(client):
    tags = dd.from_pandas(pd.Series([["a"], [], ["a", "b"]] * 20), npartitions=2)
    with pytest.raises(ValueError, match="convert-string"):
        BoostedTreesClassifier(max_iter=1).fit(da.from_array(rng.normal(size=(60, 2))), tags)
