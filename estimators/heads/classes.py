"""Heads for one class per row."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from .._core.losses import Loss, Softmax
from ..inputs.columns import Categories
from ..inputs.levels import positions_of
from ..parameters import Number, check_parameters
from ..typing import Array, Floats, Integers, Mask, Target
from .base import as_columns
from .classification import RULES, ClassificationHead, ThresholdHead
from .labels import Labels, read_labels
from .links import argmax, log_sigmoid_pair, sigmoid_pair, softmax
from .metrics import decision_metrics, mean_f1
from .statistics import prior_weight, weighted_mean, weighted_sum


class SingleLabelHead(ClassificationHead):
    """A head whose classes exclude each other."""

    @property
    def stratifies(self) -> bool:
        """Whether the targets are exclusive classes, by which a split should be stratified."""
        return True

    def unseen(self, y: Target) -> Mask:
        """Mark the rows of a class that `fit` did not see."""
        classes = read_labels(y).classes
        is_unseen: Mask = self._slots_of(classes) == len(self.classes_)
        if is_unseen[classes.used()].any():
            return is_unseen.take(classes.codes)
        return np.zeros(len(classes.codes), dtype=bool)

    def class_weights(
        self, class_weight: str | Mapping[Any, float], y: Target, weights: Floats | None
    ) -> Floats:
        """Return a weight per class, from a dictionary or for "balanced" classes."""
        if isinstance(class_weight, str):
            found = read_labels(y).classes
            by_level = np.bincount(found.codes, weights, len(found.levels))
            totals = np.bincount(self._slots_of(found), by_level, len(self.classes_) + 1)[:-1]
            mean = float(totals.sum() / np.count_nonzero(totals))
            return mean / np.where(totals > 0, totals, np.inf)
        if not all(map(Number(0, None).accepts, class_weight.values())):
            raise ValueError(f"class_weight must hold finite numbers >= 0, got {class_weight}.")
        classes = self.classes_.tolist()
        # A fold may lack a class, so a spare key is an error only beside a class without one.
        spare = [key for key in class_weight if key not in classes]
        if spare and not all(label in class_weight for label in classes):
            raise ValueError(f"class_weight has the keys {spare}, but the classes are {classes}.")
        return np.array([class_weight.get(label, 1.0) for label in classes], dtype=np.float64)

    def spread(self, class_weights: Floats, y: Target) -> Floats:
        """Return the weight of each row's class, and zero for an unseen class."""
        return self._by_class(np.append(class_weights, 0.0), y)

    def _learn_classes(self, y: Target, weights: Floats | None) -> None:
        self.classes_ = find_classes(y, weights)
        if len(self.classes_) < 2:
            raise ValueError(
                f"A classifier needs two classes or more, but y has only one class among the "
                f"rows of positive weight: {self.classes_.tolist()}."
            )

    def _slots_of(self, classes: Categories) -> Integers:
        """Return the class of each level, with one past the last for an unseen class."""
        positions = classes.look_up(positions_of(self.classes_))[:-1]
        return np.fmin(positions, len(self.classes_)).astype(np.intp)

    def _by_class(self, values: Floats, y: Target) -> Floats:
        """Give each row its class's entry in `values`, or the last if the class is unseen."""
        classes = read_labels(y).classes
        return values[self._slots_of(classes)].take(classes.codes)


class BinaryHead(SingleLabelHead, ThresholdHead):
    """Two classes, with one raw score that speaks for the greater.

    Parameters
    ----------
    loss : {"log_loss", "hinge", "smooth_hinge", "squared_hinge"}, default="log_loss"
        Only the log loss gives probabilities.
    threshold : float or "f1", default=0.5
        The probability above which the greater class is predicted. "f1" chooses the threshold
        of best F1 score on held-out rows.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The sorted classes.
    thresholds_ : ndarray of shape (1,)
        The threshold in use: a probability, or a raw score under the hinge losses.
    """

    def __init__(self, loss: str = "log_loss", *, threshold: float | str = 0.5) -> None:
        self.loss = loss
        self.threshold = threshold

    def fit(self, y: Target, weights: Floats | None = None) -> Self:
        """Learn the two classes."""
        self._learn_classes(y, weights)
        if len(self.classes_) > 2:
            raise ValueError(
                f"BinaryHead takes two classes, but y has {len(self.classes_)}. Use MultiClassHead."
            )
        self.n_outputs_ = 1
        self._start_thresholds()
        return self

    def predict(self, raw: Floats) -> Array:
        """Return the class on each score's side of the threshold."""
        chosen, classes = self._chosen(raw).ravel(), self.classes_
        if classes.dtype.kind in "biuf" and classes.tolist() == [0, 1]:
            return chosen.astype(classes.dtype, copy=False)
        return classes.take(chosen)

    def predict_proba(self, raw: Floats) -> Floats:
        """Return the probabilities of both classes."""
        return sigmoid_pair(raw.ravel())

    def predict_log_proba(self, raw: Floats) -> Floats:
        """Return the log probabilities of both classes."""
        return log_sigmoid_pair(raw.ravel())

    def metrics(self, y: Floats, raw: Floats, weights: Floats | None = None) -> dict[str, float]:
        """Return "loss", "accuracy", "precision", "recall", "f1" and the areas under two curves."""
        scores = as_columns(raw)
        decisions = decision_metrics(as_columns(y), scores, self._chosen(scores), weights)
        return super().metrics(y, raw, weights) | decisions

    def _indicators(self, labels: Labels) -> Floats:
        return self._by_class(np.array([0.0, 1.0, 0.0]), labels)


class MultiClassHead(SingleLabelHead):
    """Two classes or more, with a raw score for each.

    Parameters
    ----------
    loss : {"log_loss", "hinge", "smooth_hinge", "squared_hinge"}, default="log_loss"
        The log loss is multinomial. The hinge losses are one-vs-rest, summed over the classes.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The sorted classes.
    """

    def __init__(self, loss: str = "log_loss") -> None:
        self.loss = loss

    def fit(self, y: Target, weights: Floats | None = None) -> Self:
        """Learn the classes."""
        check_parameters(self, RULES)
        self._learn_classes(y, weights)
        self.n_outputs_ = len(self.classes_)
        return self

    def predict(self, raw: Floats) -> Array:
        """Return the class of the highest score."""
        return self.classes_.take(argmax(raw))

    def predict_proba(self, raw: Floats) -> Floats:
        """Return the probability of each class."""
        return softmax(raw)

    def predict_log_proba(self, raw: Floats) -> Floats:
        """Return the log probability of each class."""
        return softmax(raw, in_logs=True)

    def correct(self, targets: Floats, raw: Floats) -> Mask:
        """Mark the rows whose class has the highest score."""
        right: Mask = targets.take(_cells(argmax(raw), raw.shape[1])) == 1
        return right

    def metrics(self, y: Floats, raw: Floats, weights: Floats | None = None) -> dict[str, float]:
        """Return "loss", "accuracy" and "macro_f1"."""
        n_classes, actual, chosen = raw.shape[1], argmax(y), argmax(raw)
        has_class = y.take(_cells(actual, n_classes)) == 1
        right = has_class & (actual == chosen)
        weights = np.ones(len(y)) if weights is None else weights
        hits = np.bincount(actual, right * weights, n_classes)
        sizes = np.bincount(actual, has_class * weights, n_classes)
        sizes += np.bincount(chosen, weights, n_classes)
        return super().metrics(y, raw, weights) | {
            "accuracy": float(weighted_mean(right, weights)),
            "macro_f1": mean_f1(hits, sizes),
        }

    def _indicators(self, labels: Labels) -> Floats:
        classes, width = labels.classes, self.n_outputs_
        slots = self._slots_of(classes).take(classes.codes)
        targets = np.zeros((len(slots), width))
        targets.ravel()[_cells(np.minimum(slots, width - 1), width)] = slots < width
        return targets

    def _core_loss(self) -> Loss:
        return Softmax() if self.has_probabilities else super()._core_loss()

    def _core_constant(
        self, targets: Floats, weights: Floats | None, offset: Floats | None
    ) -> Floats:
        if not self.has_probabilities:
            return super()._core_constant(targets, weights, offset)
        # An offset raises all classes alike, which the softmax does not notice.
        totals = weighted_sum(targets, weights)
        logs: Floats = np.log(np.where(totals > 0, totals, prior_weight(weights)))
        return logs - float(logs.mean())


def find_classes(y: Target, weights: Floats | None) -> Array:
    """Return the sorted classes of the rows of positive weight."""
    classes = read_labels(y).classes
    return np.sort(classes.levels[classes.used(None if weights is None else weights > 0)])


def _cells(columns: Integers, width: int) -> Integers:
    """Return where one cell of each row lies in a flattened matrix."""
    return np.arange(0, len(columns) * width, width) + columns
