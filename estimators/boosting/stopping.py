"""Score the model after each round, and say when further rounds have stopped helping."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

from .._core.trees import Scores
from .tracking import Followed

TRAINING_CELLS = 20_000  # from which the training loss is estimated
LEAST_PATIENCE = 20
RELATIVE_TOL = 1e-4

Measure = Callable[[], float]  # the current score, where greater is better
Curves = tuple[list[float], list[float]]  # the training scores, and the validation scores


@dataclass
class Monitor:
    """The scores before the first round and after each, and the rule that stops on them.

    With `patience` None, it waits half as many rounds as the best score took, and at least 20.
    With `tol` None, a score must improve by 1e-4 of its size or of all its improvement so far,
    whichever is smaller: neither the unit of the loss nor a constant in it then matters.
    `unit` stands in for that size where the loss has no natural zero.
    """

    train: Measure
    validation: Measure | None  # None stops on the training score
    patience: int | None
    tol: float | None
    unit: float | None
    train_scores: list[float] = field(default_factory=list)
    validation_scores: list[float] = field(default_factory=list)
    best: int = 0  # rounds added when the score last improved

    @classmethod
    def pooled(cls, monitors: Sequence[Self]) -> Self:
        """Return the first monitor, with the mean of all their validation scores for its own."""
        measures = [monitor.validation for monitor in monitors if monitor.validation is not None]
        if len(measures) < 2:
            return monitors[0]
        return replace(monitors[0], validation=lambda: sum(m() for m in measures) / len(measures))

    @property
    def scores(self) -> list[float]:
        """The scores that decide."""
        return self.train_scores if self.validation is None else self.validation_scores

    @property
    def exhausted(self) -> bool:
        """Whether it is time to stop."""
        patience = self.patience or max(self.best // 2, LEAST_PATIENCE)
        return len(self.scores) - 1 - self.best >= patience

    @property
    def turned(self) -> bool:
        """Whether the score had stopped improving by the end."""
        return self.exhausted or self.best < 0.8 * len(self.scores)

    def curves(self, stop: int | None = None) -> Curves:
        """Return the scores alone. The monitor itself keeps alive the rows that it measures."""
        return self.train_scores[:stop], self.validation_scores[:stop]

    def yardstick(self, score: float) -> float:
        """Return what a change from this score is judged against."""
        return min(self.unit or abs(score), score - self.scores[0])

    def record(self) -> bool:
        """Take the current scores, and return whether they are the best so far."""
        return self.note(self.train(), None if self.validation is None else self.validation())

    def note(self, train_score: float, validation_score: float | None) -> bool:
        """Do the same with scores that have been taken already."""
        self.train_scores.append(train_score)
        if validation_score is not None:
            self.validation_scores.append(validation_score)
        best, latest = self.scores[self.best], self.scores[-1]
        tol = RELATIVE_TOL * self.yardstick(best) if self.tol is None else self.tol
        if latest > best + tol:
            self.best = len(self.scores) - 1
        return self.best == len(self.scores) - 1


def negative_loss(rows: Followed, is_training: bool) -> Measure:
    """Measure minus the loss that `evaluate` reports."""
    # Kernels sum over the outputs, where some heads average; the factor stays as it is.
    factor, loss = -1.0, rows.head.compiled_loss()
    if rows.head.n_outputs_ > 1 and loss is not None:
        some = rows.scored(rows.least_step)
        total = Scores(loss, some.targets, some.raw, some.weights, 1).mean_loss()
        factor = -rows.head.mean_loss(some.targets, some.raw, some.weights) / total if total else -1
    return lambda: factor * rows.mean_loss(TRAINING_CELLS if is_training else 0)


def calibrated_likelihood(rows: Followed) -> Measure:
    """Measure held-out rows about as they will be once calibrated, and with outliers tamed.

    Otherwise a spread that is merely too narrow, or a single wild row, would stop the fit while
    the mean still improves.
    """
    return lambda: -rows.calibrated_loss()
