"""What the binary, multiclass and multi-label heads share."""

import numpy as np
from scipy.special import expit, logit

from .._core.losses import Hinge, Logistic, Loss, SmoothHinge, SquaredHinge
from ..parameters import Choice, Number, check_parameters
from ..typing import Array, Floats, Mask, Target
from .base import CompiledHead
from .labels import Labels, read_labels
from .metrics import best_f1_cutoff
from .statistics import prior_weight, weighted_mean, weighted_sum

LOSSES: dict[str, type[Loss]] = {
    "log_loss": Logistic,
    "hinge": Hinge,
    "smooth_hinge": SmoothHinge,
    "squared_hinge": SquaredHinge,
}
RULES = {"loss": Choice(*LOSSES)}
THRESHOLD_RULES = RULES | {"threshold": Number(0, 1, open_low=True, open_high=True, also=("f1",))}


class ClassificationHead(CompiledHead):
    """A head whose targets are 0 or 1, in one column per output."""

    loss: str = "log_loss"  # for a subclass whose constructor has other parameters
    classes_: Array

    @property
    def has_probabilities(self) -> bool:
        """Whether the loss gives raw scores a meaning as probabilities."""
        return self.loss == "log_loss"

    def encode(self, y: Target) -> Floats:
        """Return 1 where a row has an output's class or label, 0 where not, NaN if unknown."""
        return self._indicators(read_labels(y))

    def targets(self, y: Target) -> Floats:
        """Return y encoded, with shape (n_rows, n_outputs). It may be the caller's own array."""
        if isinstance(y, Labels) and self._overrides(ClassificationHead, "encode"):
            y = y.original
        return super().targets(y)

    def predict_proba(self, raw: Floats) -> Floats:
        """Turn raw scores into probabilities."""
        raise NotImplementedError

    def predict_log_proba(self, raw: Floats) -> Floats:
        """Turn raw scores into log probabilities, which do not underflow."""
        raise NotImplementedError

    def unseen(self, y: Target) -> Mask:
        """Mark the rows with a class or tag that `fit` did not see, and that `encode` omits."""
        raise NotImplementedError

    def correct(self, targets: Floats, raw: Floats) -> Mask:
        """Mark the rows whose prediction is wholly right."""
        raise NotImplementedError

    def _indicators(self, labels: Labels) -> Floats:
        raise NotImplementedError

    def _core_loss(self) -> Loss:
        return LOSSES[self.loss]()

    def _core_constant(
        self, targets: Floats, weights: Floats | None, offset: Floats | None
    ) -> Floats:
        yes, no = weighted_sum(targets == 1, weights), weighted_sum(targets == 0, weights)
        is_constant = (yes == 0) | (no == 0)
        prior = prior_weight(weights) * is_constant
        constant = self._from_counts(yes + prior, no + prior)
        if offset is not None:
            constant -= weighted_mean(offset, weights)
            for k in np.flatnonzero(~is_constant):
                constant[k] = self._refine_column(targets[:, k], weights, offset, constant[k])
        return constant

    def _from_counts(self, yes: Floats, no: Floats) -> Floats:
        """Return the best constant, given the total weight of each answer."""
        if self.loss == "log_loss":
            return np.log(yes) - np.log(no)
        if self.loss == "hinge":
            return np.sign(yes - no)
        return (yes - no) / (np.maximum(yes, no) if self.loss == "smooth_hinge" else yes + no)


class ThresholdHead(ClassificationHead):
    """A head that answers yes or no for each output, by comparing it with a threshold."""

    threshold: float | str = 0.5

    @property
    def tunes_thresholds(self) -> bool:
        """Whether the engine must pass held-out raw scores to `tune_thresholds`."""
        return self.threshold == "f1"

    def tune_thresholds(self, targets: Floats, raw: Floats, weights: Floats | None) -> None:
        """Give each output the threshold of best F1. One with no positive row keeps the default."""
        cutoffs = [best_f1_cutoff(*pair, weights) for pair in zip(targets.T, raw.T, strict=True)]
        self._set_cutoffs(np.array([cutoff or 0.0 for cutoff in cutoffs]))

    def correct(self, targets: Floats, raw: Floats) -> Mask:
        """Mark the rows whose known cells are all predicted right."""
        chosen = self._chosen(raw)
        wrong = (chosen & (targets == 0)) | (~chosen & (targets == 1))
        right: Mask = ~wrong.any(axis=1)
        return right

    def _start_thresholds(self) -> None:
        check_parameters(self, THRESHOLD_RULES)
        threshold = 0.5 if isinstance(self.threshold, str) else self.threshold
        if threshold != 0.5 and not self.has_probabilities:
            raise ValueError(
                f"threshold={threshold} is a probability, which loss={self.loss!r} does not give. "
                "Use threshold='f1' or loss='log_loss'."
            )
        self._set_cutoffs(np.full(self.n_outputs_, logit(threshold)))

    def _set_cutoffs(self, cutoffs: Floats) -> None:
        """Keep thresholds as raw scores, so that predicting needs no link."""
        self._cutoffs = cutoffs
        self.thresholds_: Floats = expit(cutoffs) if self.has_probabilities else cutoffs

    def _chosen(self, raw: Floats) -> Mask:
        return raw > self._cutoffs
