"""What all regressors share."""

from collections.abc import Mapping
from typing import ClassVar

from sklearn.base import RegressorMixin
from sklearn.utils import Tags

from .base import Estimator
from .heads import Head, RegressionHead, TweedieHead
from .heads.classification import ClassificationHead
from .heads.regression import RULES as REGRESSION_RULES
from .heads.regression import TWEEDIE_POWERS
from .inputs.columns import read_floats
from .parameters import Rule
from .typing import Floats, Target


class Regressor(RegressorMixin, Estimator):
    """An estimator of one or several numbers per row."""

    quantile: float | None
    huber_delta: float | str

    _default_loss = "squared_error"
    _head_parameters = ("loss", "quantile", "huber_delta")
    _task_rules: ClassVar[Mapping[str, Rule]] = REGRESSION_RULES

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        loss = getattr(self.head, "loss", self.loss)
        has_log_link = isinstance(loss, str) and loss in TWEEDIE_POWERS
        tags.target_tags.positive_only = has_log_link or isinstance(self.head, TweedieHead)
        return tags

    def _read_y(self, y: Target) -> Target:
        y = super()._read_y(y)
        return y if self.head is not None else read_floats(y, "y")  # a head may take other things

    def _choose_head(self, y: Target, weights: Floats | None) -> Head:
        return RegressionHead(self.loss, quantile=self.quantile, huber_delta=self.huber_delta)

    def _fit_head(self, y: Target, weights: Floats | None) -> None:
        if isinstance(self.head_, ClassificationHead):
            raise TypeError(f"head={self.head!r} predicts classes. Use a classifier.")
        self.head_.fit(y, weights)
