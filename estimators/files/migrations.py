"""The version of the saved state, and the steps that bring older state up to it.

When a class gains, loses or reinterprets an attribute, append a step to `STEPS`, which raises the
version, and write that version's sample files (docs/files.md). A step sees the tree and never the
package's classes, so it stays right however they change later.
"""

from collections.abc import Callable
from typing import Any

Step = Callable[[dict[str, Any]], None]

# STEPS[i] takes version i + 1 to version i + 2. It is called on every node, inner ones first, and
# edits its "type" and "value" in place. The type of a user's own class is that of its base.
STEPS: list[Step] = []


def current_version() -> int:
    """Return the version that this release writes."""
    return len(STEPS) + 1


def check_version(version: int) -> None:
    """Refuse a version that this release cannot read."""
    if version > current_version():
        raise ValueError(
            f"it has format version {version}, and this release of headwood reads up to version "
            f"{current_version()}. Upgrade headwood"
        )
    if version < 1:
        raise ValueError(f"it has format version {version}, which no release wrote")


def upgrade(tree: Any, version: int) -> None:
    """Bring a tree of that version up to the current one."""
    check_version(version)
    for step in STEPS[version - 1 :]:
        _apply(step, tree)


def _apply(step: Step, tree: Any) -> None:
    if isinstance(tree, list):
        for item in tree:
            _apply(step, item)
    elif isinstance(tree, dict):
        value = tree["value"]
        _apply(step, list(value.values()) if isinstance(value, dict) else value)
        step(tree)
