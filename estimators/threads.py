"""How many threads `n_jobs` stands for, and keeping BLAS out of their way."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

_blas_lock = threading.Lock()
_blas_limits: list[Any] = []  # one entry per running fit; the first knows what to restore


def count_threads(n_jobs: int | None) -> int:
    """Take a positive `n_jobs` as it is. None and -1 are all that the limits allow, -2 one less."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    # The OpenMP runtime that scikit-learn loads follows OMP_NUM_THREADS, which joblib sets in its
    # workers, and threadpoolctl.
    allowed: int = min([_usable_cpus(), *[pool.num_threads for pool in _pools("openmp")]])
    return allowed if n_jobs is None else max(1, allowed + 1 + int(n_jobs))


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Keep BLAS from starting threads, which would go on spinning while our own need the cores.

    The limit holds for the whole process, so overlapping fits lift it when the last one ends.
    """
    with _blas_lock:
        _blas_limits.append([(pool, pool.num_threads) for pool in _pools("blas")])
        for pool, _ in _blas_limits[-1]:
            pool.set_num_threads(1)
    try:
        yield
    finally:
        with _blas_lock:
            for pool, n_threads in _blas_limits.pop():
                pool.set_num_threads(n_threads)


@cache
def _pools(kind: str) -> list[Any]:
    return list(ThreadpoolController().select(user_api=kind).lib_controllers)


@cache
def _usable_cpus() -> int:
    """Count the CPUs within the affinity mask and the cgroup quota, which takes file reads."""
    return int(cpu_count())
