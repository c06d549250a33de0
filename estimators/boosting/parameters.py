"""The tree estimators' parameters: what each may be, and what they mean for one fit."""

from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.base import is_classifier

from ..base import Estimator
from ..heads.distributions.dirichlet import SharesHead
from ..parameters import Choice, Either, Instance, Integer, Number, Rule
from ..typing import Array
from . import defaults
from .constraints import Constraints, read_constraints
from .forest import Forest
from .selection import Selected
from .settings import Settings

MAX_ROWS = 1 << 30  # integer sums over all the rows must fit in 32 bits
STOPS_FROM = 10_000  # rows, beyond which "auto" stops early although max_iter is given
PILOTS_FROM = 20  # rows; fewer leave nothing to judge by

AUTO = ("auto",)
RULES: dict[str, Rule] = {
    "learning_rate": Number(0, None, open_low=True, also=AUTO),
    "max_iter": Integer(1, None, also=AUTO),
    "max_leaf_nodes": Integer(2, None, also=("auto", None)),
    "max_depth": Integer(1, None, also=(None,)),
    "min_samples_leaf": Integer(1, None, also=AUTO),
    "l2_regularization": Number(0, None, also=AUTO),
    "l1_regularization": Number(0, None),
    "max_features": Number(0, 1, open_low=True, also=AUTO),
    "subsample": Number(0, 1, open_low=True, also=AUTO),
    "split_noise": Number(0, 1e6, also=AUTO),
    "dropout_rate": Number(0, 1),
    "max_bins": Integer(2, 255),
    "multi_output": Choice("auto", "shared", "separate"),
    "early_stopping": Choice("auto", True, False),
    "scoring": Instance(str, Callable, also=(None,)),  # type: ignore[arg-type]
    "validation_fraction": Either(
        Number(0, 1, open_low=True, open_high=True), Integer(1, None, also=("auto", None))
    ),
    "n_iter_no_change": Integer(1, None, also=AUTO),
    "tol": Number(0, None, also=AUTO),
}


class TreeParameters(Estimator):
    """Resolves the parameters, once the schema and the head are known."""

    learning_rate: float | str
    max_iter: int | str
    max_leaf_nodes: int | str | None
    max_depth: int | None
    min_samples_leaf: int | str
    l2_regularization: float | str
    l1_regularization: float
    max_features: float | str
    subsample: float | str
    split_noise: float | str
    dropout_rate: float
    max_bins: int
    categorical_features: Any
    monotonic_cst: Any
    interaction_cst: Any
    multi_output: str
    early_stopping: bool | str
    scoring: Any
    validation_fraction: float | str | None
    n_iter_no_change: int | str
    tol: float | str

    learning_rate_: float
    _fitted_seed: int
    _directions: Array  # the monotone constraints that all the trees obey

    @property
    def _chooses_size(self) -> bool:
        return self.max_leaf_nodes == self.max_iter == "auto"

    def _stops_early(self, rows: Selected, validation: Selected | None) -> bool:
        if self.early_stopping != "auto":
            return bool(self.early_stopping)
        if validation is not None:
            return True
        if self.max_iter != "auto":
            return rows.n_rows > STOPS_FROM and not self.warm_start
        can_spare = not self.head_.stratifies or rows.n_rows > len(getattr(self, "classes_", ()))
        return rows.n_rows >= PILOTS_FROM and can_spare

    def _schedule(self, start: Forest | None) -> defaults.Schedule:
        rate, rounds = given(self.learning_rate), given(self.max_iter)
        if start is not None:
            rate = rate or self.learning_rate_
            if rounds is not None and rounds < start.n_rounds:
                raise ValueError(
                    f"max_iter={rounds} must be larger than or equal to n_iter_={start.n_rounds} "
                    "in a warm start."
                )
        return defaults.Schedule(rate, rounds, dropout=self.dropout_rate > 0)

    def _settings(self, n_rows: int, start: Forest | None) -> Settings:
        if n_rows > MAX_ROWS:
            raise ValueError(f"X has {n_rows} rows, and boosted trees take at most {MAX_ROWS}.")
        is_open_ended = self.max_iter == "auto"
        # One group of features on few rows leaves a second thread less to do than it costs.
        is_tiny = self.n_features_in_ <= 16 and n_rows * self.head_.n_outputs_ < 8192
        values: dict[str, Any] = {
            "max_leaves": self.max_leaf_nodes,
            "min_rows": self.min_samples_leaf,
            "max_features": self.max_features,
            "subsample": self.subsample,
            "split_noise": self.split_noise,
        }
        usual = defaults.PLAIN
        if is_open_ended:
            usual = defaults.randomised(n_rows, given(self.min_samples_leaf), is_classifier(self))
        chosen: dict[str, Any] = {
            name: usual[name] if value == "auto" else given(value) for name, value in values.items()
        }
        constraints = read_constraints(self.monotonic_cst, self.interaction_cst, self._schema)
        self._keep_directions(constraints.directions, start)
        return Settings(
            **chosen,
            max_depth=given(self.max_depth),
            l2=given(self.l2_regularization) or 0.0,
            l2_rows=usual["l2_rows"] if self.l2_regularization == "auto" else 0.0,
            l1=self.l1_regularization,
            least_features=defaults.LEAST_FEATURES if self.max_features == "auto" else 1,
            dropout_rate=self.dropout_rate,
            max_bins=self.max_bins,
            shared=self._shares_trees(constraints, start),
            pairs_levels=is_open_ended,
            constraints=constraints,
            seed=self._fitted_seed,
            n_threads=1 if is_tiny else self._n_threads(),
        )

    def _keep_directions(self, directions: Array | None, start: Forest | None) -> None:
        wanted = np.zeros(self.n_features_in_) if directions is None else directions
        if start is not None and ((wanted != 0) & (wanted != self._directions)).any():
            raise ValueError(
                "monotonic_cst cannot be added in a warm start, as the earlier trees ignore it. "
                "Set warm_start=False."
            )
        self._directions = wanted

    def _shares_trees(self, constraints: Constraints, start: Forest | None) -> bool:
        n_outputs = self.head_.n_outputs_
        is_monotone = constraints.directions is not None and n_outputs > 1
        if is_monotone and self.head_.stratifies:
            raise ValueError(
                "monotonic_cst is not supported for multiclass classification: the "
                "probabilities of all classes cannot rise together."
            )
        if is_monotone and isinstance(self.head_, SharesHead):
            raise ValueError("monotonic_cst is not supported for shares: all cannot rise together.")
        shared = n_outputs > 1 and self.multi_output == "shared"
        if self.multi_output == "auto" and start is not None:
            shared = start.width > 1
        elif self.multi_output == "auto" and not is_monotone:
            shared = defaults.shares_trees(self.head_, self.max_iter == "auto")
        if shared and is_monotone:
            raise ValueError("monotonic_cst needs a tree per output. Set multi_output='separate'.")
        if start is not None and shared != (start.width > 1):
            raise ValueError("multi_output cannot change in a warm start. Set warm_start=False.")
        return shared

    def _scorer(self) -> Any:
        """Return what early stopping calls, or None for the loss."""
        if isinstance(self.scoring, str) and self.scoring == "loss":
            return None
        from sklearn.metrics import check_scoring  # slow to import, and seldom needed

        return check_scoring(self, self.scoring)


def given(value: Any) -> Any:
    """Return a parameter as a Python number, which cannot overflow, or None if it is "auto"."""
    return None if isinstance(value, str) else np.asarray(value).item()
