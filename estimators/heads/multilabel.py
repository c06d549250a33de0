"""The head for any number of labels per row."""

from collections.abc import Iterable, Set
from itertools import pairwise
from typing import Any, Literal, Self

import numpy as np
from scipy.sparse import csr_array, csr_matrix, spmatrix

from ..inputs.columns import read_column, read_floats
from ..inputs.levels import positions_of
from ..typing import Array, Floats, Mask, Target
from .base import as_columns
from .classification import ThresholdHead
from .labels import Labels, read_labels
from .links import log_sigmoid, sigmoid
from .metrics import decision_metrics, macro_f1
from .statistics import weighted_mean, weighted_sum

MAX_UNUSED_IDS = 10_000  # each would cost an output, so ids sparser than this are a mistake


class MultiLabelHead(ThresholdHead):
    """Any number of labels per row, each with its own raw score.

    y is a dense or sparse matrix of 0s and 1s, in which NaN means "not known", or it holds a list
    or set of tags per row. Tags are strings, or integer ids from 0. Lists of numbers that all have
    one length are a matrix; given a `label_vocabulary`, only if they fit it as one.

    Parameters
    ----------
    loss : {"log_loss", "hinge", "smooth_hinge", "squared_hinge"}, default="log_loss"
        Training sums it over the labels, and `evaluate` reports its mean over the known cells.
    label_vocabulary : sequence of str or int, optional
        The labels, in the order of the outputs. Any other tag is then refused, but integer ids
        may stand for the strings of a vocabulary. By default the labels are those found in y.
    threshold : float or "f1", default=0.5
        The probability above which a label is predicted. "f1" chooses for each label the
        threshold of best F1 score on held-out rows.

    Attributes
    ----------
    labels_ : ndarray of shape (n_labels,)
        The label of each output.
    thresholds_ : ndarray of shape (n_labels,)
        The thresholds in use: probabilities, or raw scores under the hinge losses.
    """

    label_vocabulary: Iterable[Any] | None = None
    labels_: Array
    _form: Literal["dense", "sparray", "spmatrix", "tags", "ids"]
    _column_names: list[Any] | None

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        label_vocabulary: Iterable[Any] | None = None,
        threshold: float | str = 0.5,
    ) -> None:
        self.loss = loss
        self.label_vocabulary = label_vocabulary
        self.threshold = threshold

    def fit(self, y: Target, weights: Floats | None = None) -> Self:
        """Learn the labels, and the form in which to predict them."""
        labels = read_labels(y)
        vocabulary = _read_vocabulary(self.label_vocabulary)
        self._form, self._column_names = "dense", labels.names
        if self._holds_tags(labels, None if vocabulary is None else len(vocabulary)):
            self._learn_tags(labels, weights, vocabulary)
        else:
            self._learn_columns(labels, vocabulary)
        self.n_outputs_ = len(self.labels_)
        if not self.n_outputs_:
            raise ValueError("y has no labels: there must be at least one to learn.")
        # scikit-learn's scorers would take two entries for a binary task, and drop a column.
        self.classes_ = (
            np.array([[0, 1]] * 2) if self.n_outputs_ == 2 else np.arange(self.n_outputs_)
        )
        self._start_thresholds()
        return self

    def unseen(self, y: Target) -> Mask:
        """Mark the rows with a tag that `fit` did not see."""
        labels = read_labels(y)
        marks = np.zeros(len(labels), dtype=bool)
        if self._holds_tags(labels, self._n_ids()):
            marks[labels.tags[0][np.isnan(self._tag_columns(labels))]] = True
        return marks

    def predict(self, raw: Floats) -> Any:
        """Return the labels above their thresholds, in the form that y had."""
        chosen = self._chosen(as_columns(raw))
        if self._form == "dense":
            return chosen.astype(self._dtype)
        if self._form in ("sparray", "spmatrix"):
            matrix = csr_array(chosen.astype(self._dtype))
            return matrix if self._form == "sparray" else csr_matrix(matrix)
        rows, columns = np.nonzero(chosen)
        tags = (columns if self._form == "ids" else self.labels_[columns]).tolist()
        bounds = np.searchsorted(rows, np.arange(len(chosen) + 1)).tolist()
        return [tags[start:stop] for start, stop in pairwise(bounds)]

    def predict_proba(self, raw: Floats) -> Floats:
        """Return the probability of each label."""
        return sigmoid(as_columns(raw))

    def predict_log_proba(self, raw: Floats) -> Floats:
        """Return the log probability of each label."""
        return log_sigmoid(as_columns(raw))

    def mean_loss(self, targets: Floats, raw: Floats, weights: Floats | None) -> float:
        """Return the mean loss over the known cells."""
        n_known = weighted_sum(np.count_nonzero(~np.isnan(targets), axis=1), weights)
        total = weighted_sum(self.row_losses(targets, raw), weights)
        return float(total / n_known) if n_known else np.nan

    def metrics(self, y: Floats, raw: Floats, weights: Floats | None = None) -> dict[str, float]:
        """Return `BinaryHead`'s metrics over all known cells, "macro_f1" and "subset_accuracy"."""
        targets, scores = as_columns(y), as_columns(raw)
        chosen = self._chosen(scores)
        return {
            **super().metrics(y, raw, weights),
            **decision_metrics(targets, scores, chosen, weights),
            "macro_f1": macro_f1(targets, chosen, weights),
            "subset_accuracy": float(weighted_mean(self.correct(targets, scores), weights)),
        }

    def _indicators(self, labels: Labels) -> Floats:
        if not self._holds_tags(labels, self._n_ids()):
            return self._encode_matrix(labels)
        rows, columns = labels.tags[0], self._tag_columns(labels)
        seen, targets = ~np.isnan(columns), np.zeros((len(labels), self.n_outputs_))
        targets[rows[seen], columns[seen].astype(np.intp)] = 1.0
        return targets

    def _n_ids(self) -> int | None:
        """Return the number of labels if y is expected to hold ids, or allowed to."""
        return self.n_outputs_ if self._form == "ids" or self.label_vocabulary is not None else None

    def _holds_tags(self, labels: Labels, n_ids: int | None) -> bool:
        """Choose between the two readings of lists that all have one length."""
        if labels.rows is None or labels.array is None:
            return labels.rows is not None
        cells = read_column(labels.array.ravel(), "y")
        if cells.kind == "strings" or n_ids is None:
            return cells.kind == "strings" and not cells.is_empty()
        is_matrix = (
            labels.array.shape[1] == n_ids and not _others(cells.as_numbers().floats()).any()
        )
        # Ids do not repeat within a row, so only one or two of them can pass for 0s and 1s.
        return not is_matrix or (n_ids <= 2 and self._form in ("tags", "ids"))

    def _learn_tags(self, labels: Labels, weights: Floats | None, vocabulary: Array | None) -> None:
        rows, tags = labels.tags
        are_positions = tags.kind != "strings" and (
            vocabulary is None or vocabulary.dtype == object
        )
        self._form = "ids" if are_positions else "tags"
        self._column_names = None
        if vocabulary is not None:
            self.labels_ = vocabulary
            return
        found = np.sort(tags.levels[tags.used(None if weights is None else weights[rows] > 0)])
        self.labels_ = _id_range(found) if are_positions else found

    def _learn_columns(self, labels: Labels, vocabulary: Array | None) -> None:
        dtype = labels.array.dtype
        if not isinstance(labels.array, np.ndarray):
            self._form = "spmatrix" if isinstance(labels.original, spmatrix) else "sparray"
            dtype = labels.original.dtype
        self._dtype = dtype if dtype.kind in "biuf" else np.dtype(np.int64)
        if vocabulary is not None:
            self.labels_ = vocabulary
        elif labels.names is not None:
            self.labels_ = np.fromiter(labels.names, dtype=object)
        else:
            self.labels_ = np.arange(labels.array.shape[1])

    def _tag_columns(self, labels: Labels) -> Array:
        """Return the output of each tag, and NaN for a tag that a learnt vocabulary lacks."""
        tags = labels.tags[1]
        found, positions = tags.levels[tags.used()], positions_of(self.labels_)
        is_given, has_names = self.label_vocabulary is not None, self.labels_.dtype == object
        if tags.kind != "strings" and (has_names or not is_given):
            _check_ids(found, self.n_outputs_ if has_names else None)
            return tags.recode(positions_of(np.arange(self.n_outputs_)))
        strangers = [tag for tag in found.tolist() if tag not in positions]
        if strangers and tags.kind != "strings":
            _check_ids(np.array(strangers), None)
            raise ValueError(f"The label id {strangers[0]} is out of range of label_vocabulary.")
        if strangers and is_given:
            raise ValueError(f"y has tags that are not in label_vocabulary: {strangers[:5]}.")
        if strangers and not has_names:
            raise ValueError(f"y has the tag {strangers[0]!r}, but the labels were ids at fit.")
        return tags.recode(positions)

    def _encode_matrix(self, labels: Labels) -> Floats:
        matrix = labels.dense()
        if matrix.shape[1] != self.n_outputs_:
            raise ValueError(
                f"y has {matrix.shape[1]} columns, but there are {self.n_outputs_} labels, "
                "as set by label_vocabulary or at fit."
            )
        if (names := self._column_names) is not None and labels.names not in (None, names):
            raise ValueError(f"y has the columns {labels.names}, but had {names} at fit.")
        targets = read_floats(matrix, "y as a label matrix")
        others = _others(matrix if matrix.dtype.kind in "biu" else targets)  # which may be smaller
        if others.any():
            raise ValueError(
                f"A label matrix holds only 0, 1 and NaN, but y has {targets[others][0]:g} in row "
                f"{np.argwhere(others)[0, 0]}. For label ids, pass sets or a label_vocabulary; "
                "for continuous targets, use a regressor."
            )
        return targets


def _others(cells: Array) -> Mask:
    """Mark the cells that a label matrix cannot hold."""
    marks: Mask = (cells != 0) & (cells != 1) & ~np.isnan(cells)
    return marks


def _read_vocabulary(vocabulary: Iterable[Any] | None) -> Array | None:
    if vocabulary is None:
        return None
    if isinstance(vocabulary, str) or not isinstance(vocabulary, Iterable):
        raise TypeError(f"label_vocabulary must be a list of labels, got {vocabulary!r}.")
    items = sorted(vocabulary) if isinstance(vocabulary, Set) else list(vocabulary)
    labels = read_column(np.fromiter(items, dtype=object), "label_vocabulary").as_categories()
    if not items or np.count_nonzero(labels.used()) < len(items):
        raise ValueError("label_vocabulary must hold at least one label, none missing or repeated.")
    return labels.levels.take(labels.codes)


def _check_ids(ids: Array, n_labels: int | None) -> None:
    fractional = ids[~np.isfinite(ids) | (ids != np.floor(ids))]
    if len(fractional):
        raise ValueError(f"Label ids must be integers, but y has the fractional {fractional[0]}.")
    outside = ids[(ids < 0) | (ids >= (n_labels or np.inf))]
    if len(outside):
        raise ValueError(
            f"The label id {outside[0]} in y is out of range: "
            f"ids must lie in [0, {n_labels or 'n_labels'})."
        )


def _id_range(ids: Array) -> Array:
    """Return all ids up to the largest, so that an id is also the position of its output."""
    _check_ids(ids, None)
    n_labels = int(ids.max()) + 1 if len(ids) else 0
    if n_labels - len(ids) > MAX_UNUSED_IDS:
        raise ValueError(
            f"The label id {n_labels - 1} in y is out of range for {len(ids)} distinct labels. "
            "Number them from 0, or list them in label_vocabulary."
        )
    return np.arange(n_labels)
