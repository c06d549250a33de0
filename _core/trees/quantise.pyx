"""Round gradients and hessians to integers, whose sums do not depend on the order of adding.

The scale follows the sum of the magnitudes rather than the largest, so that a few heavy rows do
not round the rest to zero. It is a power of two, and keeps every sum within int32. Rounding is
dithered by a hash of the tree and the row, so that it is unbiased however small a value is.
"""

cimport cython
from libc.math cimport frexp, isfinite, ldexp
from libc.stdint cimport int64_t, uint32_t
from libc.string cimport memcpy, memset

from headwood._core.random cimport hash64
from headwood._core.simd cimport EightInts
from headwood._core.threads cimport run_tasks
from headwood._core.trees.layout cimport COUNT, GRADIENT, HESSIAN, NARROW
from headwood._core.trees.rounding cimport (
    BLOCK,
    BUCKETS,
    COUNT_BITS,
    HESSIAN_BITS,
    MAX_COUNT,
    MAX_SUM,
    Rounding,
    measure,
    pack_rows,
    round_rows,
    sketch_row,
)

import numpy as np

cdef enum:
    MAX_TERM = 1 << 22
    EXACT_BITS = 47  # below the most that terms add up to, which leaves float64 six bits above

cdef struct Job:
    const float* values  # to be rounded
    Py_ssize_t per_row  # of those
    void* terms
    Py_ssize_t n_rows
    float* sizes
    int32_t* totals
    Rounding rounding
    # For a shared tree, which first turns all the outputs' pairs into the values:
    const float* pairs
    Py_ssize_t width
    const float* factors
    float mixing[BUCKETS][WIDE]

N_BUCKETS = BUCKETS
N_DIRECTIONS = WIDE - GRADIENT


@cython.final
cdef class Terms:
    """The integer terms of the tree that is about to grow: of one output, or of a sketch.

    The rows of `gradients` have these `numbers` among `n_total`, or are all of them if that is
    None. For each tree: `pick` or `sketch`, `choose_scales`, `adopt`, and `round`.
    """

    def __init__(self, Gradients gradients, bint is_sketched, int n_threads, Py_ssize_t n_total,
                 numbers):
        self.gradients, self.n_threads, self.memory = gradients, n_threads, Memory()
        self.n_total, self.job = n_total, self.memory.zeros(sizeof(Job))
        if numbers is not None:
            self.bag.numbers = <uint32_t*>self.memory.hold(numbers, np.uint32)
        self.n_planes = WIDE if is_sketched else NARROW
        self.n_directions = min(gradients.width, WIDE - GRADIENT) if is_sketched else 1
        self.terms = self.memory.zeros(gradients.n_rows * (4 * WIDE if is_sketched else 8))
        self.n_blocks = (gradients.n_rows - 1) // BLOCK + 1
        self.sizes = <float*>self.memory.zeros(self.n_blocks * 32 * sizeof(float))
        self.block_totals = <int32_t*>self.memory.zeros(self.n_blocks * WIDE * sizeof(int32_t))

    def draw(self, uint64_t seed, uint64_t round, double subsample):
        """Draw the bag of a round."""
        self.round_key = hash64(seed, round)
        self.bag.key, self.bag.limit = <uint32_t>self.round_key, <uint32_t>(subsample * 2.0 ** 31)

    def pick(self, Py_ssize_t output):
        """Take one output's derivatives, and return their sizes.

        Those are the summed magnitudes of the gradients and of the hessians, then the largest.
        """
        cdef Job* job = new_job(self, self.gradients.of_tree(output))
        if self.gradients.width > 1:  # its pairs lie among the other outputs'
            job.values, job.pairs = <float*>self.terms, self.gradients.pairs + 2 * output
        return measure_terms(self, job)

    def sketch(self, const float[:, ::1] factors, const float[:, ::1] mixing):
        """Take a projection of all outputs' derivatives, and return its sizes.

        Output k's gradient and hessian are multiplied by `factors[k]`. The hessians are summed.
        The gradient goes to bucket `k % 16`, and `mixing` takes buckets to directions.
        """
        cdef Py_ssize_t i
        cdef Job* job = new_job(self, <float*>self.terms)
        job.factors = &factors[0, 0]
        for i in range(BUCKETS):
            memcpy(&job.mixing[i][GRADIENT], &mixing[i, 0], (WIDE - GRADIENT) * sizeof(float))
        return measure_terms(self, job)

    def choose_scales(self, sizes):
        """Return the factors of gradients and of hessians, given the sizes of all the rows."""
        cdef double[4] size = sizes
        cdef double[2] scales
        cdef int kind, exponent
        if not isfinite(size[0] + size[1]):
            raise ValueError("Training diverged: a gradient is not finite. Lower learning_rate.")
        for kind in range(2):
            frexp(min(budget(self) / size[kind], MAX_TERM / size[2 + kind], 2.0 ** 100), &exponent)
            scales[kind] = ldexp(0.5, exponent)
        return scales[0], scales[1]

    def adopt(self, Py_ssize_t output, double gradient_scale, double hessian_scale):
        """Settle the units and the random draws of an output's tree."""
        cdef int exponent
        frexp(budget(self), &exponent)
        cdef double anchor = ldexp(1.5, exponent - EXACT_BITS + 52)
        self.anchors = [anchor / gradient_scale, anchor / hessian_scale]
        self.key = hash64(self.round_key, output)
        self.gradient_unit = self.gradients.gradient_unit / gradient_scale
        self.hessian_unit = self.gradients.hessian_unit / hessian_scale
        (<Job*>self.job).rounding = Rounding(gradient_scale, hessian_scale, 0, self.bag)

    def round(self, uint64_t tree):
        """Round the values and total them over the bag, or return False if they are too large."""
        cdef Job* job = <Job*>self.job
        cdef double gradient = self.largest[0] * job.rounding.gradient_scale
        cdef double hessian = self.largest[1] * job.rounding.hessian_scale
        cdef Py_ssize_t k
        if not (gradient <= MAX_TERM and hessian <= MAX_TERM):
            return False
        self.safe_rows = <int>(MAX_SUM / (max(gradient, hessian) + 1))
        if self.n_total <= 1 << 15 or self.safe_rows > MAX_COUNT:
            self.safe_rows = MAX_COUNT
        job.rounding.key = <uint32_t>hash64(0, tree)
        with nogil:
            run_tasks(round_block, job, self.n_blocks, self.n_threads)
        memset(self.sums, 0, sizeof(self.sums))
        for k in range(self.n_blocks * WIDE):
            self.sums[k % WIDE] += self.block_totals[k]
        return True

    @property
    def totals(self):
        """The sum of each plane over the bag."""
        return self.sums

    @totals.setter
    def totals(self, totals):
        self.sums = totals

    cdef void total(self, const Span* spans, int n_spans, int32_t* sums) noexcept nogil:
        """Write the sum of each plane over some rows."""
        cdef EightInts wide = (<EightInts*>self.block_totals)[0] & 0
        cdef int32_t gradients = 0, hessians = 0, count = 0
        cdef uint64_t term
        cdef Py_ssize_t s, i
        for s in range(n_spans):
            for i in range(spans[s].count):
                if self.n_planes == WIDE:
                    wide += (<EightInts*>self.terms)[spans[s].rows[i]]
                    continue
                term = (<uint64_t*>self.terms)[spans[s].rows[i]]
                gradients += <int64_t>term >> (COUNT_BITS + HESSIAN_BITS)
                hessians, count = hessians + (term >> COUNT_BITS & MAX_SUM), count + 1
        memcpy(sums, &wide, sizeof(wide))
        if self.n_planes == NARROW:
            sums[COUNT], sums[HESSIAN], sums[GRADIENT] = count, hessians, gradients


cdef inline double budget(Terms terms) noexcept:
    """Return what the terms may add up to. Those of 2**15 rows fit in one packed field."""
    return min(1020.0 * max(terms.n_total, 1 << 15), 2.0 ** 30)


cdef Job* new_job(Terms terms, const float* values) noexcept:
    cdef Job* job = <Job*>terms.job
    memset(job, 0, sizeof(Job))
    job.values, job.terms, job.n_rows = values, terms.terms, terms.gradients.n_rows
    job.pairs, job.width = terms.gradients.pairs, terms.gradients.width
    job.per_row = WIDE if terms.n_planes == WIDE else 2
    job.sizes, job.totals = terms.sizes, terms.block_totals
    return job


cdef tuple measure_terms(Terms terms, Job* job):
    cdef double[2] total = [0, 0], largest = [0, 0]  # of gradients, then of hessians
    cdef Py_ssize_t block, lane, kind
    with nogil:
        run_tasks(measure_block, job, terms.n_blocks, terms.n_threads)
    for block in range(terms.n_blocks):
        for lane in range(16):
            kind = lane & (job.per_row - 1) == HESSIAN
            total[kind] += terms.sizes[32 * block + lane]
            largest[kind] = max(largest[kind], terms.sizes[32 * block + 16 + lane])
    terms.largest = largest
    return total[0], total[1], largest[0], largest[1]


cdef void measure_block(void* context, Py_ssize_t block, int thread) noexcept nogil:
    cdef Job* job = <Job*>context
    cdef Py_ssize_t i, first = block * BLOCK, count = min(BLOCK, job.n_rows - first)
    cdef Py_ssize_t per_row = job.per_row, width = job.width
    cdef const uint64_t* pairs = <const uint64_t*>job.pairs
    cdef uint64_t* picked = <uint64_t*>job.terms
    if per_row == WIDE:
        for i in range(first, first + count):
            sketch_row(job.pairs + 2 * i * width, job.factors, width, job.mixing[0],
                       <float*>job.terms + i * WIDE)
    elif width > 1:
        for i in range(first, first + count):
            picked[i] = pairs[i * width]
    measure(job.values + first * per_row, count * per_row, job.sizes + 32 * block)


cdef void round_block(void* context, Py_ssize_t block, int thread) noexcept nogil:
    """Round pairs of floats, or rows of eight in place."""
    cdef Job* job = <Job*>context
    cdef Py_ssize_t i, first = block * BLOCK, count = min(BLOCK, job.n_rows - first)
    cdef int32_t* totals = job.totals + WIDE * block
    cdef uint32_t[BLOCK] own_numbers
    cdef const uint32_t* numbers = own_numbers
    if job.rounding.bag.numbers == NULL:
        for i in range(count):
            own_numbers[i] = <uint32_t>first + <uint32_t>i
    else:
        numbers = job.rounding.bag.numbers + first
    if job.per_row == 2:
        pack_rows(job.values + 2 * first, numbers, count, job.rounding,
                  <uint64_t*>job.terms + first, totals)
    else:
        round_rows(<int32_t*>job.terms + WIDE * first, numbers, count, job.rounding, totals)
