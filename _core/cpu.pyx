"""What this processor can run."""

cdef extern from "system.h":
    bint cpu_has_avx2()
    bint cpu_has_avx512()


def supported_levels():
    """Return the instruction-set levels that this processor runs, best first."""
    levels = {"avx512": cpu_has_avx512(), "avx2": cpu_has_avx2(), "portable": True}
    return [level for level, supported in levels.items() if supported]
