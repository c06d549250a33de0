"""What the two tree estimators share: the course of a fit, and from a forest to answers."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from copy import copy
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from typing import Any, ClassVar, Self, cast

import numpy as np
from sklearn.callback import with_callbacks
from sklearn.utils import Tags

from ..distributed import is_dask, per_partition
from ..feedback import Feedback
from ..heads.calibration import CalibratedHead
from ..inputs import Table
from ..parameters import check_parameters
from ..typing import Array, Features, Floats, Integers, Mask, Target, Weights
from . import defaults
from .booster import Booster
from .forest import Forest
from .parameters import RULES, TreeParameters, given
from .preparation import Split
from .scorers import scorer_measure
from .selection import step_for
from .site import LocalSite, Site
from .stopping import Monitor, calibrated_likelihood, negative_loss
from .tracking import Followed
from .training import Outcome, Training

FOLDS_FROM = 10  # rows
JUDGED_ROWS = 10_000  # by which a warm start tells new rows from those it has seen

Rows = tuple[Features, Target, Weights]  # as the user passed them


class BoostedTrees(TreeParameters):
    """The engine behind `BoostedTreesClassifier` and `BoostedTreesRegressor`."""

    _forest: Forest
    _shifts_large_integers = True
    # With metadata routing on, a pipeline passes these on without being asked to.
    __metadata_request__fit: ClassVar = {"X_val": True, "y_val": True, "sample_weight_val": True}

    @with_callbacks  # type: ignore[untyped-decorator]
    def fit(
        self,
        X: Features,
        y: Target,
        sample_weight: Weights = None,
        *,
        X_val: Features = None,
        y_val: Target = None,
        sample_weight_val: Weights = None,
    ) -> Self:
        """Fit the trees.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Numbers, strings, categories, booleans and datetimes, with or without gaps. A Dask
            array or data frame is trained on where it lies, on the current client.
        y : array-like
            The target, in any form that the head takes.
        sample_weight : array-like of shape (n_rows,), optional
            A row of weight zero is left out.
        X_val, y_val, sample_weight_val : optional
            Rows on which to stop early, in place of a share of X. They are never trained on.

        Returns
        -------
        self
        """
        with self._fitting(X, y, sample_weight) as feedback, ExitStack() as stack:
            check_parameters(self, RULES)
            start = self._forest if self.warm_start and hasattr(self, "_forest") else None
            held_out = X_val, y_val, sample_weight_val
            validation = None if all(part is None for part in held_out) else held_out
            site = self._open_site(stack, (X, y, sample_weight), validation, bool(start))
            if start is None:
                self._fitted_seed = self._seed()
            self._adopt(self._train(site, start, feedback))
            if self.head_.calibrates:
                self._fitted_digest: int = _digest(site.everything.thinned(JUDGED_ROWS).targets)
        return self

    def staged_predict(self, X: Features) -> Iterator[Any]:
        """Yield what `predict` would return after each round."""
        return self._stages(X, "predict", self._predictions)

    @per_partition
    def apply(self, X: Features) -> Array:
        """Return the leaf that each row reaches in each tree.

        Parameters
        ----------
        X : array-like, sparse matrix or data frame of shape (n_rows, n_features)
            Rows with the columns seen at fit.

        Returns
        -------
        ndarray of shape (n_rows, n_iter_) or (n_rows, n_iter_, n_trees_per_iteration_)
            Leaves are numbered from 0 within each tree.
        """
        table, n_threads = self._read_table(X), self._n_threads()
        features = self._forest.features(table, n_threads)
        leaves = self._forest.find_leaves(features, np.arange(self.n_iter_), n_threads)
        return leaves[:, :, 0] if self.n_trees_per_iteration_ == 1 else leaves

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _raw_scores(self, table: Table) -> Floats:
        return self._forest.raw_scores(table, self._n_threads())

    def _stages(self, X: Features, method: str, answer: Callable[[Floats], Any]) -> Iterator[Any]:
        """Yield a method's answer after each round. For a Dask X, each is a graph of its own."""
        if not is_dask(X):
            return map(answer, self._staged_raw(X))
        if not self.__sklearn_is_fitted__():
            raise self._not_fitted()
        return (getattr(self._after(n + 1), method)(X) for n in range(self.n_iter_))

    def _after(self, n_rounds: int) -> Self:
        twin = copy(self)
        twin._forest = self._forest.first(n_rounds)
        return twin

    def _staged_raw(self, X: Features) -> Iterator[Floats]:
        table = self._read_table(X)
        offset = 0.0 if table.offset is None else table.offset[:, np.newaxis]
        offset = offset * self.head_.offset_mask
        return (raw + offset for raw in self._forest.staged_scores(table, self._n_threads()))

    def _open_site(self, stack: ExitStack, rows: Rows, validation: Rows | None, keep: bool) -> Site:
        """Read the rows. If they are on a cluster, `stack` releases them there."""
        options: dict[str, Any] = {"categorical_features": self.categorical_features, "keep": keep}
        if is_dask(rows[0]):
            from .remote import open_site

            return stack.enter_context(open_site(self, rows, validation, options))
        if validation is not None and is_dask(validation[0]):
            raise TypeError("X_val is a Dask collection, but X is not. Pass X_val.compute().")
        data = self._read_training(*rows, **options)
        held_out = validation and self._read_labelled(*validation)
        return LocalSite(data, held_out, (rows[:2], (validation or rows)[:2]))

    def _train(self, site: Site, start: Forest | None, feedback: Feedback) -> Outcome:
        """Choose the course of the fit from the early-stopping parameters, and run it."""
        everything, validation = site.everything, site.validation
        training = Training(
            site,
            self._schema,
            self.head_,
            self._settings(everything.n_rows, start),
            self._schedule(start),
            start,
            partial(self._monitor, self._scorer()),
            feedback,
            type(self)._adopt,
        )
        by_choice, head = self.early_stopping == "auto", self.head_
        self.do_early_stopping_ = stops = self._stops_early(everything, validation)
        if validation is not None:
            split = Split(everything, validation)
            if stops:
                return training.stopped(split, trim=by_choice)
            if not head.needs_held_out:
                raise ValueError("X_val is for early stopping, but early_stopping is False.")
            return training.straight(split)
        whole = Split(everything, None)
        if not stops or self.validation_fraction is None:
            outcome = training.stopped(whole, trim=False) if stops else training.straight(whole)
        elif not by_choice:
            return training.stopped(self._split(site, 0.1), trim=False)
        elif head.calibrates and start is None:
            return self._train_calibrated(training, site)
        else:
            # With very many outputs, a small tree costs as much as a large one and does less.
            may_resize = self._chooses_size and head.n_outputs_ < defaults.MANY_OUTPUTS
            outcome = training.piloted(self._split(site, 0.2), everything, may_resize)
        if head.calibrates and everything.n_rows >= FOLDS_FROM:
            return training.rehearsed(
                outcome, self._folds(site), bool(start) and self._is_new(site)
            )
        if head.tunes_thresholds and outcome.held_out is None:
            rehearsal = training.unwatched().straight(self._split(site, 0.2))
            return replace(outcome, held_out=rehearsal.held_out)
        return outcome

    def _is_new(self, site: Site) -> bool:
        """Tell whether a warm start's rows differ from the last and fit no better than new ones."""
        rows = site.everything
        targets = rows.thinned(JUDGED_ROWS).targets
        if _digest(targets) == self._fitted_digest:
            return False
        X, _ = site.as_given(rows, step_for(rows.n_rows, JUDGED_ROWS))
        return cast(CalibratedHead, self.head_).seem_unseen(targets, self._predict_raw(X))

    def _train_calibrated(self, training: Training, site: Site) -> Outcome:
        """Keep some rows out of the final fit if there are plenty, and use folds if not."""
        n_rows, may_resize = site.everything.n_rows, self._chooses_size
        if may_resize:
            training = training.with_leaves(defaults.leaves_by_rows(n_rows))
        spared = min(n_rows // 10, defaults.MOST_SPARED)
        if n_rows < defaults.SPARES_FROM:
            outcome = training.calibrated(self._folds(site), site.everything, may_resize)
            if not defaults.has_collapsed(self.head_, outcome.held_out):
                return outcome
            spared = n_rows // 4
        return training.calibrated([self._split(site, spared)], None, may_resize)

    def _split(self, site: Site, usual_fraction: float) -> Split:
        size = given(self.validation_fraction) or usual_fraction
        return site.split(size, self._fitted_seed, self.head_.stratifies)

    def _folds(self, site: Site) -> list[Split]:
        size = given(self.validation_fraction) or defaults.FOLD_SHARE
        return site.folds(defaults.count_folds(site.everything.n_rows), size, self._fitted_seed)

    def _monitor(self, scorer: Any, booster: Booster) -> Monitor:
        held_out = booster.held_out

        def measure(rows: Followed) -> Callable[[], float]:
            if scorer is None:
                return negative_loss(rows, is_training=rows is booster.train and bool(held_out))
            return scorer_measure(self, scorer, booster, rows)

        validation = None if held_out is None else measure(held_out)
        if held_out and scorer is None and held_out.loss_unit and self.head_.calibrates:
            validation = calibrated_likelihood(held_out)
        patience, tol = given(self.n_iter_no_change), given(self.tol)
        unit = booster.train.loss_unit if scorer is None else None
        monitor = Monitor(measure(booster.train), validation, patience, tol, unit)
        if booster.n_rounds and self.early_stopping != "auto":  # a warm start keeps its history
            earlier = zip_longest(self.train_score_[:-1], self.validation_score_[:-1])
            for train_score, validation_score in earlier:
                if (validation_score is None) == (validation is None):
                    monitor.note(train_score, validation_score)
        return monitor

    def _adopt(self, outcome: Outcome) -> None:
        self._forest = forest = outcome.forest
        _ = forest.predictor  # built now, so that the first prediction is as quick as the rest
        if (held_out := outcome.held_out) is not None:
            self.head_.learn_held_out(held_out.targets, held_out.raw, held_out.weights)
        self.learning_rate_ = outcome.learning_rate
        self.n_iter_, self.n_trees_per_iteration_ = forest.n_rounds, forest.trees_per_round
        self.train_score_ = np.array(outcome.train_scores)
        self.validation_score_ = np.array(outcome.validation_scores)
        self.tree_weights_: Floats = forest.weights.copy()
        self.tree_weight_updates_: Integers = forest.weight_updates.copy()
        self.feature_usage_counts_, self.feature_gains_ = forest.usage()
        self.feature_importances_ = self.feature_gains_ / (self.feature_gains_.sum() or 1)
        is_categorical = np.isin(np.arange(self.n_features_in_), list(self._schema.levels))
        self.is_categorical_: Mask | None = is_categorical if is_categorical.any() else None


def _digest(targets: Floats) -> int:
    return zlib.crc32(targets.tobytes())
