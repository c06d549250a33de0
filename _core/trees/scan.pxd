from libc.stdint cimport int32_t

from headwood._core.trees.layout cimport WIDE, Group, Layout
from headwood._core.trees.rules cimport Rules, Sample
from headwood._core.trees.split cimport Split


cdef struct Search:  # a leaf, as the search sees it; all in the units of the integer terms
    int32_t sums[WIDE]
    double low  # bounds on the step, which is minus the value, from monotone constraints
    double high
    double l2
    double l1
    int n_planes
    int key_plane  # the gradient that orders the levels of a categorical
    Sample sample
    const float* handicaps  # of each bin, in the choice among one feature's thresholds
    # Set by `prepare`:
    bint constrained
    float centres[WIDE]
    double gain_per_score
    double gain_lost

cdef struct Candidate:
    float score
    Split split
    int32_t left[WIDE]


cdef void prepare(Search* search, Rules rules) noexcept nogil
cdef double step_of(const Search* search, const int32_t* sums) noexcept nogil
cdef void scan_group(const int32_t* histogram, const Group* group, const Search* search,
                     Rules rules, Candidate* best, const int32_t* upcoming) noexcept nogil
cdef void complete(const int32_t* histogram, Layout layout, const Search* search,
                   Candidate* best) noexcept nogil


cdef inline bint beats(float score, int32_t feature, const Candidate* best) noexcept nogil:
    """Ties go to the lower feature, so that the layout and the threads do not matter."""
    return score > best.score or (score == best.score and feature < best.split.feature)
