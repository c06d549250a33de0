"""TreeSHAP against Shapley's formula over all coalitions, and against rational arithmetic."""

from dataclasses import replace
from fractions import Fraction
from math import comb

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from headwood import BoostedTreesClassifier, BoostedTreesRegressor
from headwood.boosting.forest import NODE_DTYPE


def trees_of(model):
    """Yield each tree's splits, weighted values, leaf sizes and outputs."""
    forest, first = model._forest, 0
    for tree, n_splits in enumerate(forest.n_splits):
        leaves = slice(first + tree, first + tree + n_splits + 1)
        output = tree % forest.trees_per_round
        values = forest.values[leaves] * forest.tree_weights[tree]
        outputs = slice(output, output + forest.width)
        yield forest.splits[first : first + n_splits], values, forest.counts[leaves], outputs
        first += n_splits


def goes_right(split, values):
    mask, gaps = int(split["also_right"]), np.isnan(values)
    if np.isnan(split["threshold"]):
        return np.array([mask >> int(code) & 1 for code in np.where(gaps, 0, values + 1)], bool)
    return np.where(gaps, mask & 1, values > split["threshold"]).astype(bool)


def expected_scores(model, columns, is_known):
    """Follow the splits on known features, and divide a row among the branches of the others."""
    raw = np.tile(model._forest.baseline, (len(columns[0]), 1))
    for splits, values, counts, outputs in trees_of(model):
        covers, shares = counts.astype(float), {}
        for j in reversed(range(len(splits))):
            covers[splits["leaf"][j]] += covers[j + 1]
            shares[j] = covers[j + 1] / covers[splits["leaf"][j]]
        reach = np.ones((len(values), len(raw)))
        for j, split in enumerate(splits):
            feature, above = split["feature"], reach[split["leaf"]].copy()
            right = goes_right(split, columns[feature]) if is_known[feature] else shares[j]
            reach[split["leaf"]], reach[j + 1] = above * (1 - right), above * right
        raw[:, outputs] += reach.T @ values
    return raw


def brute_force(model, X):
    table, forest = model._schema.read(X), model._forest
    values = table.values if isinstance(table.values, list) else list(table.values.T)
    columns = [*values, *forest.statistics.derive(table, 1)]
    origins, players = np.unique(forest.origins, axis=0, return_inverse=True)
    n = len(origins)
    worth = [expected_scores(model, columns, known >> players & 1) for known in range(2**n)]
    terms = np.zeros((*worth[0].shape, table.n_columns + 1))
    for player, (first, second) in enumerate(origins):
        value = sum(
            (worth[known | 1 << player] - worth[known]) / (n * comb(n - 1, known.bit_count()))
            for known in range(2**n)
            if not known >> player & 1
        )
        terms[:, :, first] += value / 2
        terms[:, :, second] += value / 2
    terms[:, :, -1] = worth[0]
    return terms[:, 0] if terms.shape[1] == 1 else terms


def check(model, X):
    terms = model.predict_contributions(X)
    assert_allclose(terms, brute_force(model, X), atol=1e-12)
    assert_allclose(terms.sum(axis=-1), model.predict_raw(X), atol=1e-12)


def gappy(n_rows=600):
    generator = np.random.default_rng(0)
    X = generator.normal(size=(n_rows, 5))
    X[:, 4] = generator.integers(9, size=n_rows)
    y = X[:, 0] * X[:, 1] + np.sin(3 * X[:, 2]) * (X[:, 4] % 3) + X[:, 3]
    X[generator.random(X.shape) < 0.1] = np.nan
    return X, y


@pytest.mark.parametrize("options", [{}, {"dropout_rate": 0.5}, {"max_leaf_nodes": 2}])
def test_one_output(options):
    X, y = gappy()
    model = BoostedTreesRegressor(max_iter=6, categorical_features=[4], random_state=0, **options)
    model.fit(X, y)
    X[:3, 0], X[3, 4] = [np.inf, -np.inf, model._forest.splits["threshold"][0]], 77
    check(model, X[:37])


@pytest.mark.parametrize("multi_output", ["shared", "separate"])
def test_several_outputs(multi_output):
    X, y = gappy()
    model = BoostedTreesClassifier(max_iter=3, multi_output=multi_output, random_state=0)
    check(model.fit(X, np.digitize(y, [-1, 1])), X[:21])


def test_more_leaves_than_a_byte_can_number():
    X, y = gappy(2500)
    model = BoostedTreesRegressor(max_iter=1, max_leaf_nodes=None, min_samples_leaf=1).fit(X, y)
    assert model._forest.n_splits[0] > 256
    check(model, X[:9])


def test_level_statistics_and_pairs():
    generator = np.random.default_rng(0)
    shop, item, x = generator.integers(40, size=4000), generator.integers(5, size=4000), gappy(4000)
    X = pd.DataFrame({"shop": shop.astype(str), "item": item.astype(str), "x": x[0][:, 3]})
    y = generator.normal(size=(40, 5))[shop, item] + generator.normal(size=40)[shop] + x[1]
    model = BoostedTreesRegressor(random_state=0).fit(X, y)
    model._forest = forest = first_rounds(model._forest, 8)
    used = {tuple(pair) for pair in forest.origins[forest.splits["feature"]].tolist()}
    assert {(0, 0), (0, 1)} <= used
    X.loc[:1, "shop"] = ["unseen", None]
    check(model, X[:20])


def first_rounds(forest, n):
    n_splits = forest.n_splits[:n].sum()
    leaves = {name: getattr(forest, name)[: n_splits + n] for name in ("values", "counts")}
    rounds = {name: getattr(forest, name)[:n] for name in ("n_splits", "weights", "weight_updates")}
    return replace(forest, splits=forest.splits[:n_splits], **leaves, **rounds)


def test_a_chain_of_sixty_players_keeps_its_accuracy():
    depth, generator = 60, np.random.default_rng(0)
    X = (generator.random((2, depth)) < [[0.0], [0.2]]).astype(float)
    model = BoostedTreesRegressor(max_iter=1).fit(X, [0, 0])
    splits = np.zeros(depth, NODE_DTYPE)
    splits["feature"], splits["threshold"] = np.arange(depth), 0.5
    values = generator.integers(-9, 9, depth + 1)
    counts = generator.integers(1, 10 ** generator.integers(1, 7, depth + 1))
    model._forest = replace(
        model._forest,
        splits=splits,
        n_splits=np.array([depth]),
        values=values[:, np.newaxis] * 1.0,
        counts=counts.astype(np.uint32),
        weights=np.ones(1),
    )
    exact = [chain_values(row, values.tolist(), counts.tolist()) for row in X]
    assert_allclose(model.predict_contributions(X)[:, :-1], np.array(exact, float), atol=1e-12)


def chain_values(row, values, counts):
    """Shapley values in fractions, where split j sends x_j = 1 to leaf j + 1 and the rest on."""
    n, total = len(row), [Fraction(0)] * len(row)
    covers = [counts[0] + sum(counts[j + 1 :]) for j in range(n + 1)]
    onwards = [(int(not row[j]), Fraction(covers[j + 1], covers[j])) for j in range(n)]
    paths = [[*onwards[:j], (1 - s, 1 - r)] for j, (s, r) in enumerate(onwards)]
    for value, path in zip(values, [onwards, *paths], strict=True):
        by_size = [Fraction(1)]  # the leaf's reach, summed over the coalitions of each size
        for s, r in path:
            by_size = [a * r + b * s for a, b in zip([*by_size, 0], [0, *by_size], strict=True)]
        for j, (s, r) in enumerate(path):
            without = 0
            for size in range(len(path)):
                without = (by_size[size] - s * without) / r
                total[j] += value * (s - r) * without / (len(path) * comb(len(path) - 1, size))
    return total


def test_the_baseline_is_the_mean_score_and_the_offset_is_its_value():
    X, y = gappy()
    X[:, 3] = np.linspace(-1, 1, len(X))
    model = BoostedTreesRegressor("poisson", max_iter=5, offset_column=3).fit(X, np.exp(y / 4))
    terms = model.predict_contributions(X)
    assert_array_equal(terms[:, 3], X[:, 3])
    assert_allclose(terms[:, -1], np.mean(model.predict_raw(X) - X[:, 3]))
    assert_allclose(terms.sum(axis=1), model.predict_raw(X), atol=1e-12)


def test_neither_storage_nor_threads_nor_other_rows_matter():
    X, y = gappy()
    X[np.abs(X) < 0.7] = 0
    model = BoostedTreesClassifier(max_iter=4, n_jobs=1).fit(X, np.digitize(y, [-1, 1]))
    terms = model.predict_contributions(X)
    assert_array_equal(model.predict_contributions(sparse.csc_array(X)), terms)
    assert_array_equal(model.predict_contributions(X[77:78]), terms[77:78])
    assert_array_equal(model.set_params(n_jobs=3).predict_contributions(X), terms)
    assert model.predict_contributions(X[:0]).shape == (0, 3, 6)


def test_trees_without_splits_and_a_warm_start():
    X, y = gappy()
    model = BoostedTreesRegressor(max_iter=2, min_samples_leaf=400, warm_start=True).fit(X, y)
    assert not model.predict_contributions(X)[:, :-1].any()
    check(model.set_params(max_iter=4, min_samples_leaf=20).fit(X, y), X[:5])
