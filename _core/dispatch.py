"""Choose the build of the vector kernels, once per process.

Every level's copy of a kernel has the same module name. A package of kernels adds the chosen
level's folder to its search path, so Python imports and Cython cimports both find that copy.
"""

import os
from pathlib import Path

from .cpu import supported_levels

_COMPILED = Path(__file__).parent / "compiled"


def available_levels() -> list[str]:
    """Return the levels that were built and that this processor runs, best first."""
    return [level for level in supported_levels() if (_COMPILED / level).is_dir()]


def _choose_level() -> str:
    levels = available_levels()
    level = os.environ.get("HEADWOOD_SIMD") or levels[0]
    if level not in levels:
        raise ImportError(f"HEADWOOD_SIMD must be one of {levels} on this machine, got {level!r}.")
    return level


LEVEL = _choose_level()


def kernel_folder(package: str) -> str:
    """Return the folder with the chosen build of a package such as `headwood._core.trees`."""
    return str(_COMPILED / LEVEL / package.rpartition(".")[2])
