"""What a fit tells its user: a bar if `verbose` is set, and each iteration to any callbacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self, TypeAlias

if TYPE_CHECKING:
    from sklearn.callback import CallbackContext
    from tqdm import tqdm

# Makes a shallow copy of the estimator into the model as it now stands.
Publish: TypeAlias = Callable[[Any], None]


@dataclass(frozen=True)
class Feedback:
    """The listeners of one fit. `data` holds the keywords that callbacks get besides the model."""

    verbose: int = 0
    estimator: Any = None
    context: "CallbackContext | None" = None
    data: dict[str, Any] | None = None

    def unwatched(self) -> Self:
        """Return the feedback for a search before the final fit, which callbacks do not see."""
        return replace(self, context=None)

    @contextmanager
    def steps(self, total: int | None, unit: str) -> Iterator["Progress"]:
        """Count at most `total` steps while the block runs."""
        if not self.verbose:
            yield Progress(self, unit, None)
            return
        from tqdm.auto import tqdm  # slow to import, and most fits are quiet

        with tqdm(total=total, unit=unit) as bar:
            yield Progress(self, unit, bar)


class Progress:
    """Reports finished steps. `is_stopped` tells whether a callback has asked the fit to end."""

    def __init__(self, feedback: Feedback, unit: str, bar: "tqdm[Any] | None") -> None:
        self._feedback, self._unit, self._bar = feedback, unit, bar
        self.is_stopped = False

    def step(
        self,
        publish: Publish | None = None,
        share: float | None = None,
        **figures: float | Callable[[], float],
    ) -> bool:
        """Record one finished step, and return `is_stopped`.

        `share` estimates how much of the work is done, for a bar without a total. It, `publish`
        and figures that are functions cost nothing unless someone looks.
        """
        if self._bar is not None:
            self._show(self._bar, share, figures)
        context = self._feedback.context
        if context is not None and not self.is_stopped:
            task = context.subcontext(task_name=self._unit)
            keywords = {"estimator": self._feedback.estimator, **(self._feedback.data or {})}
            task.call_on_fit_task_begin(**keywords)
            snapshot = None if publish is None else lambda: self._snapshot(publish)
            self.is_stopped = task.call_on_fit_task_end(
                reconstruction_attributes=snapshot, **keywords
            )
        return self.is_stopped

    def _show(self, bar: "tqdm[Any]", share: float | None, figures: dict[str, Any]) -> None:
        if share:
            bar.total = max(bar.n + 1, round((bar.n + 1) / share))
        shown = {name: value() if callable(value) else value for name, value in figures.items()}
        bar.set_postfix(shown, refresh=False)
        bar.update()

    def _snapshot(self, publish: Publish) -> dict[str, Any]:
        twin = copy(self._feedback.estimator)
        twin.head_ = copy(twin.head_)  # which publishing may calibrate
        publish(twin)
        return dict(vars(twin))
