"""What must hold of each saved class. Kernels trust their callers, so this is the door for state.

An object is checked after its parts, both when it is saved and when it is loaded. Each
engine registers the checks of its own classes, in its `saved.py`.
"""

from collections.abc import Callable
from inspect import signature
from typing import Any, TypeVar

import numpy as np
from sklearn.base import BaseEstimator

from ..base import Estimator
from ..classifier import Classifier
from ..heads import BinaryHead, DistributionHead, Head, MultiClassHead, MultiLabelHead, QuantileHead
from ..heads.calibration import CalibratedHead, Conformity, HeldOut
from ..heads.classification import ClassificationHead, ThresholdHead
from ..inputs import Schema
from ..inputs.design import design_width
from ..parameters import Choice, Either, Instance, Integer, Number
from ..reading import SHARED_RULES
from .expectations import Shaped, all_within, exactly, expect, require
from .registry import is_listed

Check = TypeVar("Check", bound=Callable[[Any], None])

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
    expect(model, n_features_in_=exactly(model._schema.n_columns), n_jobs=SHARED_RULES["n_jobs"])
    head = model.head_
    expect(head, n_outputs_=Integer(1, 2**31))
    # A compiled loss reads a cell of the targets for each output.
    is_compiled = head.compiled_loss() is not None
    expect(model, _n_targets=exactly(head.n_outputs_) if is_compiled else Integer(1))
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
        expect(head, n_outputs_=exactly(1), classes_=Shaped(None, 2))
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


# What the linear engines share.


def check_coefficients(model: Any) -> tuple[int, ...]:
    """Check `coef_` and `intercept_`, and return the shape of the intercept."""
    n_outputs, width = model.head_.n_outputs_, design_width(model._schema)
    shape = () if n_outputs == 1 and not isinstance(model, Classifier) else (n_outputs,)
    expect(model, coef_=_floats(*shape, width), intercept_=_floats(*shape) if shape else Number())
    require(model, np.isfinite(model.coef_).all(), "coef_ is not finite")
    require(model, np.isfinite(model.intercept_).all(), "intercept_ is not finite")
    return shape


def _floats(*shape: int) -> Either:
    """Users shrink coefficients to float32 for serving."""
    return Either(Shaped(np.float64, *shape), Shaped(np.float32, *shape))


def rehearse(model: Estimator) -> None:
    """Predict from made-up scores, so that a head whose state is amiss fails now and not later."""
    if is_listed(type(model.head_)):
        model._predictions(np.zeros((1, model.head_.n_outputs_)))
