"""Importing a part of the package on first use."""

from importlib import import_module
from threading import RLock
from types import ModuleType

# Threads that enter a package by different modules at once can be handed it half made.
_ONE_AT_A_TIME = RLock()


def import_part(name: str) -> ModuleType:
    """Return a module by its name within the package, such as "boosting.forest"."""
    with _ONE_AT_A_TIME:
        return import_module(f".{name}", __package__)
