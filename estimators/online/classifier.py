"""The online classifier."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..classifier import Classifier
from ..contributions import LinearContributions
from ..export import LinearExport
from ..heads import Head, MultiLabelHead
from ..heads.classes import SingleLabelHead, find_classes
from ..heads.labels import Labels, read_labels
from ..inputs.columns import read_floats
from ..optimizers import Optimizer
from ..typing import Features, Floats, Seed, Target, Weights
from .stream import StreamModel
from .training import Plan

LABEL_TYPES = (int, float, str, np.generic)


class OnlineClassifier(Classifier, StreamModel, LinearContributions, LinearExport):
    """A linear classifier that learns by gradient steps, from a data set or from a stream.

    It works towards the least ``sum_i s_i * loss_i + l2 / 2 * |w|^2 + l1 * |w|_1`` over the rows
    seen so far. A step costs in proportion to the non-zeros of its rows.

    Parameters
    ----------
    loss : {"log_loss", "hinge", "smooth_hinge", "squared_hinge"}, default="log_loss"
        The head is chosen from it and from y.
    head : Head, optional
        A head object, in place of `loss`.
    optimizer : Optimizer, optional
        The update rule. The default is a normalised Adagrad that needs neither a learning rate
        nor scaled columns.
    batch_size : int or "auto", default="auto"
        Rows per step. "auto" is 1, or 32 for a head that is written in NumPy.
    max_iter : int, default=5
        The passes that `fit` makes, unless it stops early. `partial_fit` makes one.
    shuffle : bool, default=True
        Whether each pass, over a data set or a chunk, takes the rows in a random order.
    average : False or float, default=False
        The decay per step, such as 0.999, of a moving average of the weights to predict with.
    l1_regularization, l2_regularization : float, default=0.0
        The penalties, which spare the intercept.
    fit_intercept : bool, default=True
        Whether to learn a constant.
    early_stopping : bool, default=False
        Whether `fit` holds rows out, stops when their loss stalls, and keeps its best pass.
    validation_fraction : float or int, default=0.1
        The share, or the number, of rows to hold out.
    n_iter_no_change : int, default=3
        The passes without progress after which to stop.
    tol : float, default=1e-4
        The share of the held-out loss that counts as progress.
    class_probs : array-like of shape (n_classes,), optional
        The share of each of `classes_` in the batches. Rows are weighted to undo the draw, so
        probabilities remain those of the true class mix.
    class_weight : dict or "balanced", optional
        A weight for each class. "balanced" needs the whole of y, so a stream cannot start with it.
    offset_column : str or int, optional
        The column of X that is added to the raw score, and is not a feature.
    n_jobs : int, optional
        The most threads that read X and predict. A pass is sequential, and runs on one.
    random_state : int, RandomState or Generator, optional
        Decides the shuffles and the held-out rows.
    verbose : int, default=0
        1 shows a progress bar in `fit`.
    warm_start : bool, default=False
        Whether `fit` makes further passes with the present weights and optimizer state.

    Attributes
    ----------
    coef_ : ndarray of shape (n_outputs, n_coefficients)
        Built when it is read. Two classes have one output.
    intercept_ : ndarray of shape (n_outputs,)
        The constant of each output.
    classes_ : ndarray
        The classes. For a multi-label target, `labels_` names the labels.
    coef_names_ : ndarray of shape (n_coefficients,)
        The column, or the `column=level`, of each coefficient.
    progressive_loss_ : float
        The mean loss of the rows so far, each predicted before it was first learnt from.
    n_iter_, n_steps_ : int
        The passes of the last call, and the batches learnt from in all.
    validation_score_ : ndarray
        Minus the held-out loss after each pass of `fit`. Empty if no rows were held out.
    head_ : Head
        The fitted head.

    Examples
    --------
    >>> model = OnlineClassifier()
    >>> for _ in range(10):
    ...     _ = model.partial_fit([[900.0, 0.0]], ["spam"], classes=["ham", "spam"])
    ...     _ = model.partial_fit([[0.0, 0.002]], ["ham"])
    >>> model.predict([[800.0, 0.0]]).tolist()
    ['spam']
    """

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        head: Head | None = None,
        optimizer: Optimizer | None = None,
        batch_size: int | str = "auto",
        max_iter: int = 5,
        shuffle: bool = True,
        average: float = False,
        l1_regularization: float = 0.0,
        l2_regularization: float = 0.0,
        fit_intercept: bool = True,
        early_stopping: bool = False,
        validation_fraction: float = 0.1,
        n_iter_no_change: int = 3,
        tol: float = 1e-4,
        class_probs: ArrayLike | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        offset_column: str | int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.loss = loss
        self.head = head
        self.optimizer = optimizer
        self.batch_size = batch_size
        self.max_iter = max_iter
        self.shuffle = shuffle
        self.average = average
        self.l1_regularization = l1_regularization
        self.l2_regularization = l2_regularization
        self.fit_intercept = fit_intercept
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.class_probs = class_probs
        self.class_weight = class_weight
        self.offset_column = offset_column
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start

    def partial_fit(
        self, X: Features, y: Target, classes: Target = None, sample_weight: Weights = None
    ) -> Self:
        """Make one pass over a chunk of rows. If that fails, the model stays as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Finite numbers, and categories. A new level gets a coefficient of its own.
        y : array-like
            The targets. A chunk may lack some classes, but cannot bring new ones.
        classes : array-like, optional
            All the classes, or all the tags of a multi-label target. The first call needs them
            unless its chunk has them all.
        sample_weight : array-like of shape (n_rows,), optional
            The rows' weights. A row of weight zero is left out.

        Returns
        -------
        self
        """
        if classes is not None and self.__sklearn_is_fitted__():
            self._check_same_classes(classes)
        return self._partial_fit(X, y, sample_weight, classes)

    @property
    def coef_(self) -> Floats:
        """The coefficients, of shape (n_outputs, n_coefficients)."""
        return self._public_coefficients()

    @property
    def intercept_(self) -> Floats:
        """The constant of each output."""
        check_is_fitted(self)
        return self._intercepts()

    def _learn_first_y(self, y: Labels, weights: Floats | None, classes: Target) -> None:
        """Fit the head to a first chunk, and to the classes that later ones may have."""
        if self.class_weight == "balanced":
            raise ValueError(
                "class_weight='balanced' needs the whole of y, which partial_fit does not see. "
                "Pass a dictionary, such as one from sklearn.utils.compute_class_weight."
            )
        if y.is_single and not isinstance(self.head, MultiLabelHead):
            if classes is not None:
                y, weights = read_labels(classes if np.ndim(classes) else list(classes)), None
            elif len(find_classes(y, weights)) < 2:
                raise ValueError("The first chunk has only one class. Pass them all as classes=.")
            self._learn_y(y, weights)
        elif classes is None or np.ndim(classes) == 2:  # as `classes_` is for two labels
            self._learn_y(y, weights)
        else:
            self._learn_y(y, weights, label_vocabulary=classes)
        if self.head_.tunes_thresholds:
            raise ValueError(
                "threshold='f1' is tuned on held-out rows, which partial_fit does not have. "
                "Call fit first, or set a number."
            )

    def _check_same_classes(self, classes: Target) -> None:
        known = getattr(self, "labels_", self.classes_).tolist()
        given = classes.tolist() if isinstance(classes, np.ndarray) else list(classes)
        if given != known and given != self.classes_.tolist() and set(given) != set(known):
            raise ValueError(f"classes={given} differs from the model's, which are {known}.")

    def _plan_chunks(self) -> Plan:
        if self.class_weight != "balanced":  # which keeps the weights that `fit` found
            self._training_weights(read_labels(self.classes_), None)
        return super()._plan_chunks()

    def _read_targets(
        self, plan: Plan, y: Target, weights: Floats | None, n_rows: int
    ) -> tuple[Floats, Floats | None]:
        """Remember how each class was read: for one row, reading takes longer than learning."""
        is_one_row = n_rows == 1 and type(y) in (list, np.ndarray) and np.shape(y) == (1,)
        if not is_one_row or not isinstance(label := y[0], LABEL_TYPES):
            return self._read_classes(y, weights, n_rows)
        if label not in plan.encoded:
            plan.encoded[label] = self._read_classes(y, None, n_rows)
        targets, class_weights = plan.encoded[label]
        return targets, _product(weights, class_weights)

    def _read_classes(
        self, y: Target, weights: Floats | None, n_rows: int
    ) -> tuple[Floats, Floats | None]:
        labels, head = self._read_y(y), self.head_
        targets, unseen = self._encode(labels, n_rows), head.unseen(labels)
        if weights is not None:
            unseen &= weights > 0
        if unseen.any():
            raise ValueError(
                f"Row {unseen.argmax()} of y has a class or tag that the model does not know. "
                "Pass all of them as classes= in the first call of partial_fit."
            )
        if self._class_weights is None or not isinstance(head, SingleLabelHead):
            return targets, weights
        return targets, _product(weights, head.spread(self._class_weights, labels))

    def _class_shares(self) -> Floats | None:
        if self.class_probs is None:
            return None
        if not self.head_.stratifies:
            raise ValueError("class_probs needs one class per row, but y has several labels.")
        shares = read_floats(self.class_probs, "class_probs")
        if shares.shape != self.classes_.shape:
            raise ValueError(
                f"class_probs must have one entry for each of {len(self.classes_)} classes, "
                f"got shape {shares.shape}."
            )
        if not (shares >= 0).all() or abs(shares.sum() - 1) > 1e-6:
            raise ValueError(f"class_probs must not be negative, and must sum to 1, got {shares}.")
        return shares


def _product(weights: Floats | None, factors: Floats | None) -> Floats | None:
    if weights is None or factors is None:
        return factors if weights is None else weights
    return weights * factors
