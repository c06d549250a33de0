"""What must hold of each saved class. Kernels trust their callers, so this is the door for state.

An object is checked after its parts, both when it is saved and when it is loaded.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from .._core.losses import SquaredError
from ..base import Estimator
from ..bayes.base import BayesianModel
from ..boosting.base import BoostedTrees
from ..boosting.forest import NODE_DTYPE, Forest
from ..boosting.statistics import MOST_DIRECTIONS, Statistics
from ..classifier import Classifier
from ..heads import BinaryHead, DistributionHead, Head, MultiClassHead, MultiLabelHead, QuantileHead
from ..heads.calibration import CalibratedHead, Conformity, HeldOut
from ..heads.classification import ClassificationHead, ThresholdHead
from ..inputs import Schema
from ..inputs.design import design_width
from ..linear import SDCAClassifier, SDCARegressor
from ..linear.base import LinearModel
from ..online.base import OnlineModel
from ..online.training import History
from ..online.weights import Method, WeightTable
from ..optimizers.arrays import StepRule
from ..parameters import Choice, Either, Flag, Instance, Integer, Number
from ..reading import SHARED_RULES
from ..scoring import Scorer
from .expectations import Shaped, all_within, expect, require
from .registry import is_listed

Check = TypeVar("Check", bound=Callable[[Any], None])

COUNT, SEED = Integer(0, 2**62), Integer(0, 2**32 - 1)
CHECKS: dict[type, Callable[[Any], None]] = {}


def run_checks(instance: object) -> None:
    """Run the checks of an object's classes, the most general first."""
    for kind in reversed(type(instance).__mro__):
        if kind in CHECKS:
            CHECKS[kind](instance)


def checks(kind: type) -> Callable[[Check], Check]:
    """Register a function that raises unless an instance of `kind` is sound."""

    def add(check: Check) -> Check:
        CHECKS[kind] = check
        return check

    return add


@checks(BaseEstimator)
def _check_parameters_exist(instance: Any) -> None:
    if is_listed(type(instance)):
        lacking = signature(type(instance)).parameters.keys() - vars(instance).keys()
        require(instance, not lacking, f"the parameters {sorted(lacking)} are missing")


@checks(Scorer)
def _check_scorer(scorer: Scorer) -> None:
    expect(scorer, name=Instance(str), greater_is_better=Flag())


@checks(Schema)
def _check_schema(schema: Schema) -> None:
    expect(schema, n_columns=Integer(1, 2**62), names=Instance(tuple, also=(None,)))
    expect(schema, levels=Instance(dict), kinds=Instance(dict), origins=Instance(dict))
    expect(schema, offset_position=Integer(0, schema.n_columns - 1, also=(None,)))
    names, positions = schema.names, [*schema.levels, *schema.kinds, *schema.origins]
    if names is not None:
        are_names = set(map(type, names)) == {str} and len(set(names)) == len(names)
        require(schema, are_names and len(names) == schema.n_columns, "the names do not fit")
    is_feature = Integer(0, schema.n_columns - 1).accepts
    are_features = all(map(is_feature, positions)) and schema.offset_position not in positions
    require(schema, are_features, "a column is described that is not a feature")
    kinds = Choice("strings", "datetimes", "durations")
    require(schema, all(map(kinds.accepts, schema.kinds.values())), "a column's kind is unknown")
    origins = Integer(-(2**63), 2**64)
    require(schema, all(map(origins.accepts, schema.origins.values())), "an origin is no integer")
    for position, levels in schema.levels.items():
        is_sorted = Shaped(None, None).accepts(levels) and (levels[:-1] < levels[1:]).all()
        require(schema, is_sorted, f"the levels of {schema.describe(position)} are not sorted")


@checks(Estimator)
def _check_estimator(model: Estimator) -> None:
    expect(model, head_=Instance(Head), _schema=Instance(Schema), _fitted_settings=Instance(dict))
    expect(model, n_features_in_=_exactly(model._schema.n_columns), n_jobs=SHARED_RULES["n_jobs"])
    head = model.head_
    expect(head, n_outputs_=Integer(1, 2**31))
    # A compiled loss reads a cell of the targets for each output.
    is_compiled = head.compiled_loss() is not None
    expect(model, _n_targets=_exactly(head.n_outputs_) if is_compiled else Integer(1))
    suits = isinstance(head, ClassificationHead) == isinstance(model, Classifier)
    require(model, suits, f"a {type(head).__name__} is out of place")
    if isinstance(model, Classifier):
        expect(model, classes_=Shaped(None, *model.head_.classes_.shape))
        expect(model, _class_weights=Shaped(float, len(model.classes_), optional=True))


# Heads. The one that is a parameter need not be fitted.


@checks(ClassificationHead)
def _check_classes(head: ClassificationHead) -> None:
    if not hasattr(head, "n_outputs_"):
        return
    n_outputs = head.n_outputs_
    if isinstance(head, ThresholdHead):
        expect(head, _cutoffs=Shaped(float, n_outputs), thresholds_=Shaped(float, n_outputs))
    if isinstance(head, BinaryHead):
        expect(head, n_outputs_=_exactly(1), classes_=Shaped(None, 2))
    if isinstance(head, MultiClassHead):
        expect(head, n_outputs_=Integer(2), classes_=Shaped(None, n_outputs))
    if isinstance(head, MultiLabelHead):
        expect(head, labels_=Shaped(None, n_outputs), _column_names=Instance(list, also=(None,)))
        expect(head, _form=Choice("dense", "sparray", "spmatrix", "tags", "ids"))
        if head._form not in ("tags", "ids"):
            require(head, head._dtype.kind in "biuf", "the dtype of predictions is not numeric")


@checks(CalibratedHead)
def _check_calibration(head: CalibratedHead) -> None:
    if not hasattr(head, "n_outputs_"):
        return
    each_output = Shaped(float, head.n_outputs_)
    expect(head, slopes_=each_output, shifts_=each_output, conformity_=Instance(tuple))
    are_columns = all(isinstance(column, Conformity) for column in head.conformity_)
    require(head, are_columns, "conformity_ holds something else")
    if isinstance(head, QuantileHead):
        expect(head, quantiles_=each_output, margin_=Number(0))
        require(head, all_within(head.quantiles_, 0, 1), "quantiles_ are no probabilities")
    if isinstance(head, DistributionHead):
        expect(head, start_=each_output, n_columns_=Integer(1, head.n_outputs_ + 1))
        require(head, np.isfinite(head.start_).all(), "start_ is not finite")


@checks(Conformity)
def _check_conformity(column: Conformity) -> None:
    expect(column, scores=Shaped(float, None), levels=Shaped(float, len(column.scores)))
    require(column, len(column.scores), "there are no scores")
    require(column, 1e-9 < column.levels[-1] <= 1, "the last level is no probability")


@checks(HeldOut)
def _check_held_out(rows: HeldOut) -> None:
    expect(rows, raw=Shaped(float, None, None), targets=Shaped(float, len(rows.raw), None))
    expect(rows, weights=Shaped(float, len(rows.raw), optional=True))


# Boosted trees.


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
    expect(forest, n_columns=_exactly(schema.n_columns), baseline=Shaped(float, n_outputs))
    expect(model, n_iter_=_exactly(forest.n_rounds), _directions=Shaped(None, schema.n_columns))
    expect(model, n_trees_per_iteration_=_exactly(forest.trees_per_round))
    expect(model, train_score_=Shaped(float, None), validation_score_=Shaped(float, None))
    if len(forest.statistics.crosses):
        expect(forest.statistics, directions=Shaped(float, n_outputs, None))
    n_codes = {column: len(levels) + 1 for column, levels in schema.levels.items()}
    next_key = 0
    for first, second, radix, base in forest.statistics.crosses.tolist():
        is_whole = first in n_codes and radix == (1 if second == -1 else n_codes.get(second))
        require(model, is_whole and base == next_key, "a statistic describes no categorical")
        next_key += n_codes[first] * radix


# Linear models.


def _check_coefficients(model: LinearModel | BayesianModel) -> tuple[int, ...]:
    """Check `coef_` and `intercept_`, and return the shape of the intercept."""
    n_outputs, width = model.head_.n_outputs_, design_width(model._schema)
    shape = () if n_outputs == 1 and not isinstance(model, Classifier) else (n_outputs,)
    expect(model, coef_=_floats(*shape, width), intercept_=_floats(*shape) if shape else Number())
    require(model, np.isfinite(model.coef_).all(), "coef_ is not finite")
    require(model, np.isfinite(model.intercept_).all(), "intercept_ is not finite")
    return shape


@checks(LinearModel)
def _check_linear(model: LinearModel) -> None:
    _check_coefficients(model)
    if isinstance(model, SDCAClassifier | SDCARegressor):
        expect(model, _dual=Shaped(float, None, model.head_.n_outputs_, optional=True))
        expect(model, _damping=Instance(tuple, also=(None,)))
        require(
            model, model._dual is None or np.isfinite(model._dual).all(), "a dual is not finite"
        )
        is_pair = model._damping is None or [*map(Number(0).accepts, model._damping)] == [True] * 2
        require(model, is_pair, "the damping is not two numbers")


@checks(BayesianModel)
def _check_draws(model: BayesianModel) -> None:
    outputs = _check_coefficients(model)
    expect(model, intercept_samples_=Shaped(float, None, None, *outputs))
    shape = model.intercept_samples_.shape
    expect(model, coef_samples_=Shaped(float, *shape, model.coef_.shape[-1]))
    draws = [model.coef_samples_, model.intercept_samples_]
    if not isinstance(model, Classifier):
        has_noise = isinstance(model.head_.compiled_loss(), SquaredError)
        expect(model, noise_samples_=Shaped(float, *shape) if has_noise else Choice(None))
        draws += [vars(model)["noise_samples_"]] * has_noise
    are_finite = all(np.isfinite(part).all() for part in draws)
    require(model, are_finite and 0 not in shape, "the draws are missing or not finite")


# Online models. A `WeightTable` checks its own state, since it is laid out as it is read.


@checks(StepRule)
def _check_rule(rule: StepRule) -> None:
    expect(rule, **(dict.fromkeys(rule._fields, Number()) | {"kind": Instance(str)}))


@checks(Method)
def _check_method(method: Method) -> None:
    expect(method, rule=Instance(StepRule), is_scaled=Flag(), l1=Number(0), l2=Number(0))
    expect(method, average=Number(0, 1, open_high=True))


@checks(OnlineModel)
def _check_online(model: OnlineModel) -> None:
    expect(model, _table=Instance(WeightTable), _history=Instance(History))
    n_outputs, history = model.head_.n_outputs_, model._history
    expect(model._table, n_columns=_exactly(design_width(model._schema)))
    expect(model._table, tracks=Shaped(float, n_outputs, None))
    expect(history, origin=Shaped(float, n_outputs), seed=SEED, n_steps=COUNT)
    expect(history, total_loss=Instance(float), total_weight=Number(0))
    expect(history, recent=Instance(HeldOut, also=(None,)), n_unused=COUNT)
    if history.recent is not None:
        each_output = Shaped(float, None, n_outputs)
        expect(history.recent, raw=each_output, targets=each_output)


def _exactly(count: int) -> Integer:
    return Integer(count, count)


def _floats(*shape: int) -> Either:
    """Users shrink coefficients to float32 for serving."""
    return Either(Shaped(np.float64, *shape), Shaped(np.float32, *shape))


def rehearse(model: Estimator) -> None:
    """Predict from made-up scores, so that a head whose state is amiss fails now and not later."""
    if is_listed(type(model.head_)):
        model._predictions(np.zeros((1, model.head_.n_outputs_)))
    if isinstance(model, BoostedTrees):
        _ = model._forest.predictor  # so that the first prediction is as quick as the rest
