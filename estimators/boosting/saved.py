"""What must hold of a tree model that is saved or loaded."""

import numpy as np

from ..files.checks import checks
from ..files.expectations import COUNT, SEED, Shaped, all_within, exactly, expect, require
from ..parameters import Instance, Number
from .base import BoostedTrees
from .forest import NODE_DTYPE, Forest
from .statistics import MOST_DIRECTIONS, Statistics


@checks(Statistics)
def _check_statistics(statistics: Statistics) -> None:
    expect(statistics, crosses=Shaped(np.int64, None, 4), keys=Shaped(np.int64, None))
    expect(statistics, directions=Shaped(float, None, None))
    n_directions = statistics.directions.shape[1]
    require(statistics, n_directions <= MOST_DIRECTIONS, "there are too many directions")
    expect(statistics, values=Shaped(np.float32, len(statistics.keys), n_directions + 1))


@checks(Forest)
def _check_forest(forest: Forest) -> None:
    expect(forest, baseline=Shaped(float, None), weights=Shaped(float, None), n_columns=COUNT)
    expect(forest, splits=Shaped(NODE_DTYPE, None), values=Shaped(float, None, None))
    expect(forest, statistics=Instance(Statistics))
    require(forest, forest.width in {1, len(forest.baseline)} - {0}, "the leaves are misshapen")
    n_trees, splits = forest.n_rounds * forest.trees_per_round, forest.splits
    expect(
        forest, n_splits=Shaped(np.intp, n_trees), values=Shaped(float, len(forest.counts), None)
    )
    expect(forest, counts=Shaped(np.uint32, len(splits) + n_trees))
    expect(forest, weight_updates=Shaped(np.intp, forest.n_rounds))
    sizes = forest.n_splits
    adds_up = all_within(sizes, 0, len(splits) + 1) and sizes.sum() == len(splits)
    require(forest, adds_up and len(forest.counts) < 2**31, "the trees' sizes do not add up")
    ranks = np.arange(len(splits)) - np.repeat(sizes.cumsum() - sizes, sizes)
    require(forest, all_within(splits["leaf"], 0, ranks + 1), "a split divides no leaf of its tree")
    n_features = forest.n_columns + len(forest.statistics.origins)
    require(forest, all_within(splits["feature"], 0, n_features), "a split reads no column")
    numbers = (forest.baseline, forest.values, forest.weights)
    require(forest, all(np.isfinite(part).all() for part in numbers), "a value is not finite")


@checks(BoostedTrees)
def _check_trees(model: BoostedTrees) -> None:
    expect(model, _forest=Instance(Forest), _fitted_seed=SEED, learning_rate_=Number(0))
    forest, schema, n_outputs = model._forest, model._schema, model.head_.n_outputs_
    expect(forest, n_columns=exactly(schema.n_columns), baseline=Shaped(float, n_outputs))
    expect(model, n_iter_=exactly(forest.n_rounds), _directions=Shaped(None, schema.n_columns))
    expect(model, n_trees_per_iteration_=exactly(forest.trees_per_round))
    expect(model, train_score_=Shaped(float, None), validation_score_=Shaped(float, None))
    if len(forest.statistics.crosses):
        expect(forest.statistics, directions=Shaped(float, n_outputs, None))
    n_codes = {column: len(levels) + 1 for column, levels in schema.levels.items()}
    next_key = 0
    for first, second, radix, base in forest.statistics.crosses.tolist():
        is_whole = first in n_codes and radix == (1 if second == -1 else n_codes.get(second))
        require(model, is_whole and base == next_key, "a statistic describes no categorical")
        next_key += n_codes[first] * radix
    _ = forest.predictor  # so that the first prediction after loading is as quick as the rest
