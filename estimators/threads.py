"""How many threads `n_jobs` stands for."""

from functools import cache

from joblib import cpu_count

from ._core.threads import available_threads


def count_threads(n_jobs: int | None) -> int:
    """Take a positive `n_jobs` as it is. None and -1 are all that the limits allow, -2 one less."""
    if n_jobs is not None and n_jobs > 0:
        return int(n_jobs)
    # OpenMP's limit follows OMP_NUM_THREADS, which joblib sets in its workers, and threadpoolctl.
    allowed = min(available_threads(), _usable_cpus())
    return allowed if n_jobs is None else max(1, allowed + 1 + int(n_jobs))


@cache
def _usable_cpus() -> int:
    """Count the CPUs within the affinity mask and the cgroup quota, which takes file reads."""
    return int(cpu_count())
