"""The public tree estimators."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..classifier import Classifier, needs_probabilities
from ..heads import Head
from ..regressor import Regressor
from ..typing import Features, Floats, Seed
from .base import BoostedTrees
from .contributions import TreeContributions
from .export import TreeExport


class BoostedTreesClassifier(Classifier, BoostedTrees, TreeContributions, TreeExport):
    """Gradient-boosted trees for binary, multiclass and multi-label targets.

    It takes every parameter of scikit-learn's `HistGradientBoostingClassifier`.

    Parameters
    ----------
    loss : {"log_loss", "hinge", "smooth_hinge", "squared_hinge"}, default="log_loss"
        The head is chosen from it and from y.
    head : Head or None, default=None
        A head, for full control.
    class_weight : dict, "balanced" or None, default=None
        What multiplies the weight of each class's rows.
    learning_rate : float or "auto", default="auto"
        What multiplies each tree. "auto" follows from the number of rounds.
    max_iter : int or "auto", default="auto"
        The most rounds. With "auto", a quick fit on most of the rows finds how long to train,
        and the model is then trained on all of them. With a number, the "auto" of the tree's
        size and of sampling is scikit-learn's default.
    max_leaf_nodes : int, None or "auto", default="auto"
        The most leaves in a tree. For "auto" the quick fit chooses 6, 31 or 127.
    max_depth : int or None, default=None
        The most splits between the root and a leaf.
    min_samples_leaf : int or "auto", default="auto"
        The fewest rows in a leaf: for "auto", one per 10,000 training rows, from 1 to 20.
    l2_regularization : float or "auto", default="auto"
        The L2 penalty on leaf values. "auto" is the mean weighted hessian of 30 rows (in a
        regressor, of one row in 250, from 2 to 30), or of 2 rows if `max_iter` is a number.
    l1_regularization : float, default=0.0
        The L1 penalty on leaf values.
    max_features : float or "auto", default="auto"
        The share of the features that each node may split: for "auto", 30% and at least six.
    subsample : float or "auto", default="auto"
        The share of the rows that choose each round's splits, 0.8 for "auto". Leaf values come
        from all the rows.
    split_noise : float or "auto", default="auto"
        How freely a feature's threshold strays from the best one, which smooths the ensemble.
        Gains are compared after division by ``1 + split_noise * uniform(0, 1)``; "auto" is 30.
    dropout_rate : float, default=0.0
        The chance that an earlier round is left out while a new one is fitted (DART).
    max_bins : int, default=255
        The most bins for a numeric feature, besides one for missing values.
    categorical_features : "from_dtype", None or array-like, default="from_dtype"
        Names, positions or a mask of the categorical columns. Strings always are.
    monotonic_cst : array-like, dict or None, default=None
        For each column, or by name: 1 if raw scores may only rise with it, -1 if only fall.
    interaction_cst : "pairwise", "no_interactions", list of lists or None, default=None
        Groups of columns that may share a path. Those not listed form one more group.
    multi_output : "auto", "shared" or "separate", default="auto"
        One tree per round with a vector in each leaf, or one tree per output.
    early_stopping : bool or "auto", default="auto"
        True keeps the model that stopped, as scikit-learn does. "auto" trains again on all the
        rows or, given `X_val`, returns to the best round. With a number for `max_iter`, "auto"
        stops early only given `X_val` or over 10,000 rows.
    scoring : str, callable or None, default="loss"
        What early stopping watches: the loss, a scorer, or `score` for None.
    validation_fraction : float, int, None or "auto", default="auto"
        The share or number of rows held out: for "auto", 0.2 if they are trained on afterwards
        and otherwise 0.1. None stops on the training score.
    n_iter_no_change : int or "auto", default="auto"
        Rounds to wait for a better score: for "auto", half the rounds so far and at least 20.
    tol : float or "auto", default="auto"
        By how much a score must improve. "auto" is relative to the score.
    offset_column : str, int or None, default=None
        A column of X that is added to the raw score rather than split on.
    n_jobs : int or None, default=None
        Threads; None is as many as the process may use. The model does not depend on it.
    random_state : int, RandomState, Generator or None, default=None
        Decides the held-out rows, the sampling and the folds of level statistics.
    verbose : int, default=0
        1 shows a progress bar.
    warm_start : bool, default=False
        Whether `fit` adds rounds to the fitted model, up to `max_iter` in all.

    Attributes
    ----------
    head_ : Head
        The fitted head.
    n_iter_, n_trees_per_iteration_ : int
        The rounds in the model, and the trees in each.
    learning_rate_ : float
        The rate that was used.
    do_early_stopping_ : bool
        Whether scores were watched.
    train_score_, validation_score_ : ndarray
        If so, those before the first round and after each, of the fit that was watched.
    tree_weights_, tree_weight_updates_ : ndarray of shape (n_iter_,)
        Each round's weight, and how often it was set: once, unless dropout rescaled it.
    feature_usage_counts_, feature_gains_, feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's splits, the loss that they saved times their round's weight, and that gain
        as a share of the total.
    is_categorical_ : ndarray of bool or None
        Which columns are categorical, if any is.
    classes_, labels_ : ndarray
        The classes and, for a multi-label target, the labels.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> X, y = load_wine(return_X_y=True)
    >>> model = BoostedTreesClassifier(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        loss: str = "log_loss",
        *,
        head: Head | None = None,
        class_weight: str | Mapping[Any, float] | None = None,
        learning_rate: float | str = "auto",
        max_iter: int | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | str = "auto",
        l2_regularization: float | str = "auto",
        l1_regularization: float = 0.0,
        max_features: float | str = "auto",
        subsample: float | str = "auto",
        split_noise: float | str = "auto",
        dropout_rate: float = 0.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        multi_output: str = "auto",
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | str | None = "auto",
        n_iter_no_change: int | str = "auto",
        tol: float | str = "auto",
        offset_column: str | int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.loss = loss
        self.head = head
        self.class_weight = class_weight
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.l1_regularization = l1_regularization
        self.max_features = max_features
        self.subsample = subsample
        self.split_noise = split_noise
        self.dropout_rate = dropout_rate
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.multi_output = multi_output
        self.early_stopping = early_stopping
        self.scoring = scoring
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.offset_column = offset_column
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start

    def staged_decision_function(self, X: Features) -> Iterator[Floats]:
        """Yield what `decision_function` would return after each round."""
        return self._stages(X, "decision_function", self._public_raw)

    @needs_probabilities
    def staged_predict_proba(self, X: Features) -> Iterator[Floats]:
        """Yield what `predict_proba` would return after each round."""
        return self._stages(X, "predict_proba", self._probabilities)


class BoostedTreesRegressor(Regressor, BoostedTrees, TreeContributions, TreeExport):
    """Gradient-boosted trees for one or several numeric targets.

    It takes every parameter of scikit-learn's `HistGradientBoostingRegressor`. The parameters and
    attributes that are not listed here are those of `BoostedTreesClassifier`.

    Parameters
    ----------
    loss : str, default="squared_error"
        "squared_error", "absolute_error", "huber", "quantile", "poisson" or "gamma".
    head : Head or None, default=None
        A head, such as `TweedieHead` or one of your own, in place of `loss`.
    quantile : float or None, default=None
        The quantile that the "quantile" loss estimates.
    huber_delta : float or "auto", default="auto"
        Where the "huber" loss turns linear. "auto" is a robust scale of y.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(2000, random_state=0)
    >>> model = BoostedTreesRegressor(random_state=0).fit(X[::2], y[::2])
    >>> model.score(X[1::2], y[1::2]) > 0.9
    True
    """

    def __init__(
        self,
        loss: str = "squared_error",
        *,
        head: Head | None = None,
        quantile: float | None = None,
        huber_delta: float | str = "auto",
        learning_rate: float | str = "auto",
        max_iter: int | str = "auto",
        max_leaf_nodes: int | str | None = "auto",
        max_depth: int | None = None,
        min_samples_leaf: int | str = "auto",
        l2_regularization: float | str = "auto",
        l1_regularization: float = 0.0,
        max_features: float | str = "auto",
        subsample: float | str = "auto",
        split_noise: float | str = "auto",
        dropout_rate: float = 0.0,
        max_bins: int = 255,
        categorical_features: Any = "from_dtype",
        monotonic_cst: Any = None,
        interaction_cst: Any = None,
        multi_output: str = "auto",
        early_stopping: bool | str = "auto",
        scoring: Any = "loss",
        validation_fraction: float | str | None = "auto",
        n_iter_no_change: int | str = "auto",
        tol: float | str = "auto",
        offset_column: str | int | None = None,
        n_jobs: int | None = None,
        random_state: Seed = None,
        verbose: int = 0,
        warm_start: bool = False,
    ) -> None:
        self.loss = loss
        self.head = head
        self.quantile = quantile
        self.huber_delta = huber_delta
        self.learning_rate = learning_rate
        self.max_iter = max_iter
        self.max_leaf_nodes = max_leaf_nodes
        self.max_depth = max_depth
        self.min_samples_leaf = min_samples_leaf
        self.l2_regularization = l2_regularization
        self.l1_regularization = l1_regularization
        self.max_features = max_features
        self.subsample = subsample
        self.split_noise = split_noise
        self.dropout_rate = dropout_rate
        self.max_bins = max_bins
        self.categorical_features = categorical_features
        self.monotonic_cst = monotonic_cst
        self.interaction_cst = interaction_cst
        self.multi_output = multi_output
        self.early_stopping = early_stopping
        self.scoring = scoring
        self.validation_fraction = validation_fraction
        self.n_iter_no_change = n_iter_no_change
        self.tol = tol
        self.offset_column = offset_column
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose
        self.warm_start = warm_start
