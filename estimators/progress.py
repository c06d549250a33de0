"""The progress bar that `verbose` turns on."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tqdm import tqdm


class Progress:
    """Counts finished steps on a bar, if there is one."""

    def __init__(self, bar: "tqdm[Any] | None") -> None:
        self._bar = bar

    def step(self, **figures: float) -> None:
        """Record one finished step, and show the figures beside the bar."""
        if self._bar is not None:
            self._bar.set_postfix(figures, refresh=False)
            self._bar.update()


@contextmanager
def progress_bar(verbose: int, total: int | None, unit: str) -> Iterator[Progress]:
    """Show a bar of at most `total` steps while the block runs, if `verbose` is set."""
    if not verbose:
        yield Progress(None)
        return
    from tqdm.auto import tqdm  # slow to import, and most fits are quiet

    with tqdm(total=total, unit=unit) as bar:
        yield Progress(bar)
