"""What all classifiers share: classes, tags, class weights and probabilities."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.metaestimators import available_if

from .base import Estimator
from .distributed import over_partitions, per_partition
from .heads import BinaryHead, Head, MultiClassHead, MultiLabelHead
from .heads.base import drop_single_axis
from .heads.classes import SingleLabelHead, find_classes
from .heads.classification import RULES as CLASSIFICATION_RULES
from .heads.classification import ClassificationHead
from .heads.labels import Labels, read_labels
from .heads.statistics import weighted_mean
from .inputs import read_weights
from .parameters import Instance, Rule
from .typing import Array, Features, Floats, Target, Weights

Method = TypeVar("Method", bound=Callable[..., Any])


def _has_probabilities(estimator: "Classifier") -> bool:
    head = getattr(estimator, "head_", estimator.head)
    if getattr(estimator if head is None else head, "loss", None) != "log_loss":
        raise AttributeError("Only loss='log_loss' gives probabilities. Use decision_function.")
    return True


def needs_probabilities(method: Method) -> Method:
    """Hide a method from `hasattr` unless the loss gives probabilities."""
    return cast(Method, available_if(_has_probabilities)(method))


class Classifier(ClassifierMixin, Estimator):
    """An estimator of one class, or of any number of labels, per row."""

    class_weight: str | Mapping[Any, float] | None

    head_: ClassificationHead
    classes_: Array
    labels_: Array

    _default_loss = "log_loss"
    _head_parameters = ("loss",)
    _task_rules: ClassVar[Mapping[str, Rule]] = {
        **CLASSIFICATION_RULES,
        "class_weight": Instance(Mapping, also=("balanced", None)),
    }

    def decision_function(self, X: Features) -> Floats:
        """Return the raw scores, as `predict_raw` does. Higher speaks for the class or label."""
        return self.predict_raw(X)

    @needs_probabilities
    @per_partition
    def predict_proba(self, X: Features) -> Floats:
        """Predict probabilities.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.

        Returns
        -------
        ndarray of shape (n_rows, n_classes) or (n_rows, n_labels)
            The columns follow `classes_`, or `labels_` for a multi-label target.
        """
        return self._probabilities(self._predict_raw(X))

    @needs_probabilities
    @per_partition
    def predict_log_proba(self, X: Features) -> Floats:
        """Return the logarithm of `predict_proba`, without its underflow."""
        raw = self._predict_raw(X)
        return self.head_.predict_log_proba(drop_single_axis(raw))

    @over_partitions
    def score(self, X: Features, y: Target, sample_weight: Weights = None) -> float:
        """Return the weighted share of rows whose class, or whole set of labels, is right."""
        raw, y = self._predict_raw(X), self._read_y(y)
        right = self.head_.correct(self._encode(y, len(raw)), raw) & ~self.head_.unseen(y)
        return float(weighted_mean(right, read_weights(sample_weight, len(raw))))

    @over_partitions
    def evaluate(self, X: Features, y: Target, sample_weight: Weights = None) -> dict[str, float]:
        """Compute the head's metrics, as `Estimator.evaluate` does.

        A class or tag that `fit` did not see makes its row wrong for the accuracy that `score`
        reports. The other metrics leave that class's rows, or that tag, out.
        """
        raw, y = self._predict_raw(X), self._read_y(y)
        targets, weights = self._encode(y, len(raw)), read_weights(sample_weight, len(raw))
        metrics = self.head_.evaluate(targets, raw, self._without_unseen_classes(y, weights))
        right = self.head_.correct(targets, raw) & ~self.head_.unseen(y)
        accuracy = "accuracy" if self.head_.stratifies else "subset_accuracy"
        return metrics | {accuracy: float(weighted_mean(right, weights))}

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        assert tags.classifier_tags is not None
        tags.classifier_tags.multi_class = not isinstance(self.head, BinaryHead)
        tags.classifier_tags.multi_label = not isinstance(self.head, SingleLabelHead)
        tags.target_tags.multi_output = tags.classifier_tags.multi_label
        return tags

    def _probabilities(self, raw: Floats) -> Floats:
        return self.head_.predict_proba(drop_single_axis(raw))

    def _read_y(self, y: Target) -> Labels:
        return read_labels(super()._read_y(y))

    def _choose_head(self, y: Labels, weights: Floats | None) -> Head:
        if not y.is_single:
            return MultiLabelHead(self.loss)
        return (MultiClassHead if len(find_classes(y, weights)) > 2 else BinaryHead)(self.loss)

    def _fit_head(self, y: Labels, weights: Floats | None) -> None:
        if not isinstance(self.head_, ClassificationHead):
            raise TypeError(
                f"head={self.head!r} knows no classes. Use a regressor, or derive the head from "
                "BinaryHead, MultiClassHead or MultiLabelHead."
            )
        self.classes_ = self.head_.fit(y, weights).classes_
        self.__dict__.pop("labels_", None)
        if isinstance(self.head_, MultiLabelHead):
            self.labels_ = self.head_.labels_

    def _keep_head(self, y: Labels, weights: Floats | None) -> None:
        if weighted_mean(self.head_.unseen(y), weights) > 0:
            raise ValueError(
                "y has classes or tags that the first fit did not see, and a warm start cannot "
                "add them. Set warm_start=False."
            )
        super()._keep_head(y, weights)

    def _training_weights(self, y: Labels, weights: Floats | None) -> Floats | None:
        self._class_weights = None
        if self.class_weight is None:
            return weights
        if not isinstance(self.head_, SingleLabelHead):
            raise ValueError(
                "class_weight needs one class per row. With several labels, pass sample_weight, "
                "or use MultiLabelHead(threshold='f1') for rare ones."
            )
        self._class_weights = self.head_.class_weights(self.class_weight, y, weights)
        return self._with_class_weights(y, weights)

    def _validation_weights(self, y: Labels, weights: Floats | None) -> Floats | None:
        return self._with_class_weights(y, self._without_unseen_classes(y, weights))

    def _with_class_weights(self, y: Labels, weights: Floats | None) -> Floats | None:
        if self._class_weights is None or not isinstance(self.head_, SingleLabelHead):
            return weights
        product = self.head_.spread(self._class_weights, y) * (1.0 if weights is None else weights)
        return read_weights(product, len(y), "class_weight times sample_weight")

    def _without_unseen_classes(self, y: Labels, weights: Floats | None) -> Floats | None:
        """Give weight zero to the rows of a class that has no output, and so no finite loss."""
        if not self.head_.stratifies:
            return weights
        unseen = self.head_.unseen(y)
        if not weighted_mean(unseen, weights) > 0:
            return weights
        remaining = np.where(unseen, 0.0, 1.0 if weights is None else weights)
        if not remaining.any():
            raise ValueError(f"y has none of the classes seen at fit, {self.classes_.tolist()}.")
        warnings.warn(
            f"{np.count_nonzero(unseen)} rows have a class that was not seen at fit. "
            "They are left out of the loss.",
            stacklevel=3,
        )
        return remaining
