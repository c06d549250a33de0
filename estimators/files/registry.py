"""The classes that a saved model may hold, under names that do not change when the code does."""

from collections.abc import Callable
from typing import Any, TypeVar

Check = TypeVar("Check", bound=Callable[[Any], None])

CLASSES: dict[str, type] = {}
NAMES: dict[type, str] = {}
CHECKS: dict[type, Callable[[Any], None]] = {}


def register(**classes: type) -> None:
    """Let classes be saved. Once released, a name can change only through a migration."""
    CLASSES.update(classes)
    NAMES.update({kind: name for name, kind in classes.items()})


def checks(kind: type) -> Callable[[Check], Check]:
    """Register a function that raises unless an instance of `kind` is sound."""

    def add(check: Check) -> Check:
        CHECKS[kind] = check
        return check

    return add


def run_checks(instance: object) -> None:
    """Run the checks of an object's classes, the most general first."""
    for kind in reversed(type(instance).__mro__):
        if kind in CHECKS:
            CHECKS[kind](instance)
