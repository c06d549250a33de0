"""Round gradients and hessians to integers, whose sums do not depend on the order of adding.

The scale follows the sum of the magnitudes rather than the largest, so that a few heavy rows do
not round the rest to zero. It is a power of two, and keeps every sum within int32. Rounding is
dithered by a hash of the tree and the row, so that it is unbiased however small a value is.
"""

cimport cython
from libc.math cimport fabsf, frexp, isfinite, ldexp
from libc.stdint cimport uint32_t
from libc.string cimport memcpy, memset

from headwood._core.random cimport hash32, hash64
from headwood._core.simd cimport (
    LANES,
    EightInts,
    Floats,
    floats_max,
    floats_of,
    magnitudes,
    outlined,
)
from headwood._core.threads cimport run_tasks
from headwood._core.trees.layout cimport COUNT, GRADIENT, HESSIAN, NARROW
from headwood._core.trees.partition cimport in_bag

cdef enum:
    BLOCK = 1024  # rows; fixed, so that float sums do not depend on the number of threads
    BUCKETS = 16  # that outputs are folded into on their way to the sketch

cdef struct Rounding:
    float gradient_scale
    float hessian_scale
    uint32_t key
    Bag bag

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
    """The integer terms of the tree that is about to grow: of one output, or of a sketch."""

    def __init__(self, Gradients gradients, bint is_sketched, int n_threads):
        self.gradients, self.n_threads, self.memory = gradients, n_threads, Memory()
        self.n_planes = WIDE if is_sketched else NARROW
        self.n_directions = min(gradients.width, WIDE - GRADIENT) if is_sketched else 1
        self.terms = self.memory.zeros(gradients.n_rows * (4 * WIDE if is_sketched else 8))
        self.n_blocks = (gradients.n_rows - 1) // BLOCK + 1
        self.sizes = <float*>self.memory.zeros(self.n_blocks * 32 * sizeof(float))
        self.block_totals = <int32_t*>self.memory.zeros(self.n_blocks * WIDE * sizeof(int32_t))

    def draw(self, uint64_t seed, uint64_t round, double subsample):
        """Draw the bag of a round."""
        self.key = hash64(seed, round)
        self.bag = Bag(<uint32_t>self.key, <uint32_t>(subsample * 2.0 ** 31))

    def quantise(self, Py_ssize_t output, uint64_t tree):
        """Take one output's derivatives."""
        cdef Job job = new_job(self, self.gradients.of_tree(output))
        if self.gradients.width > 1:  # its pairs lie among the other outputs'
            job.values, job.pairs = <float*>self.terms, self.gradients.pairs + 2 * output
        self.key = hash64(self.key, output)
        round_terms(self, &job, tree)

    def sketch(self, const float[:, ::1] factors, const float[:, ::1] mixing, uint64_t tree):
        """Take a projection of all outputs' derivatives.

        Output k's gradient and hessian are multiplied by `factors[k]`. The hessians are summed.
        The gradient goes to bucket `k % 16`, and `mixing` takes buckets to directions.
        """
        cdef Py_ssize_t i
        cdef Job job = new_job(self, <float*>self.terms)
        job.factors = &factors[0, 0]
        for i in range(BUCKETS):
            memcpy(&job.mixing[i][GRADIENT], &mixing[i, 0], (WIDE - GRADIENT) * sizeof(float))
        round_terms(self, &job, tree)


cdef Job new_job(Terms terms, const float* values) noexcept:
    cdef Job job
    memset(&job, 0, sizeof(job))
    job.values, job.terms, job.n_rows = values, terms.terms, terms.gradients.n_rows
    job.pairs, job.width = terms.gradients.pairs, terms.gradients.width
    job.per_row = WIDE if terms.n_planes == WIDE else 2
    job.sizes, job.totals = terms.sizes, terms.block_totals
    return job


cdef round_terms(Terms terms, Job* job, uint64_t tree):
    """Round pairs of floats, or rows of eight in place, and total them over the bag."""
    cdef Py_ssize_t k
    with nogil:
        run_tasks(measure_block, job, terms.n_blocks, terms.n_threads)
    job.rounding = choose_rounding(terms, job.per_row)
    job.rounding.key, job.rounding.bag = <uint32_t>hash64(0, tree), terms.bag
    with nogil:
        run_tasks(round_block, job, terms.n_blocks, terms.n_threads)
    memset(terms.totals, 0, sizeof(terms.totals))
    for k in range(terms.n_blocks * WIDE):
        terms.totals[k % WIDE] += terms.block_totals[k]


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
    cdef Job* job = <Job*>context
    cdef Py_ssize_t first = block * BLOCK, count = min(BLOCK, job.n_rows - first)
    cdef int32_t* totals = job.totals + WIDE * block
    if job.per_row == 2:
        pack_rows(job.values + 2 * first, first, count, job.rounding,
                  <uint64_t*>job.terms + first, totals)
    else:
        round_rows(<int32_t*>job.terms + WIDE * first, first, count, job.rounding, totals)


cdef Rounding choose_rounding(Terms terms, Py_ssize_t per_row) except *:
    cdef double[2] total = [0, 0], largest = [0, 0], scale  # of gradients, then of hessians
    # Up to 2**15 rows, the terms all fit in one packed field, whatever the dither adds.
    cdef double budget = min(1020.0 * max(terms.gradients.n_rows, 1 << 15), 2.0 ** 30)
    cdef Py_ssize_t block, lane, kind
    cdef int exponent
    for block in range(terms.n_blocks):
        for lane in range(16):
            kind = lane & (per_row - 1) == HESSIAN
            total[kind] += terms.sizes[32 * block + lane]
            largest[kind] = max(largest[kind], terms.sizes[32 * block + 16 + lane])
    if not isfinite(total[0] + total[1]):
        raise ValueError("Training diverged: a gradient is not finite. Lower learning_rate.")
    for kind in range(2):
        frexp(min(budget / total[kind], 2.0 ** 22 / largest[kind], 2.0 ** 100), &exponent)
        scale[kind] = ldexp(0.5, exponent)
    terms.safe_rows = <int>(MAX_SUM / (max(largest[0] * scale[0], largest[1] * scale[1]) + 1))
    if terms.gradients.n_rows <= 1 << 15 or terms.safe_rows > MAX_COUNT:
        terms.safe_rows = MAX_COUNT
    terms.gradient_unit = terms.gradients.gradient_unit / scale[0]
    terms.hessian_unit = terms.gradients.hessian_unit / scale[1]
    return Rounding(<float>scale[0], <float>scale[1], 0, Bag(0, 0))


cdef outlined measure(const float* values, Py_ssize_t count, float* out) noexcept nogil:
    """Write the sums, then the maxima, of the magnitudes in each of sixteen lanes."""
    cdef Floats[4] sums, maxima
    cdef Floats magnitude
    cdef Py_ssize_t i, k
    for k in range(16 // LANES):
        sums[k] = maxima[k] = floats_of(0)
    for i in range(count // 16):
        for k in range(16 // LANES):
            magnitude = magnitudes((<const Floats*>(values + 16 * i))[k])
            sums[k] = sums[k] + magnitude
            maxima[k] = floats_max(magnitude, maxima[k])
    for k in range(16 // LANES):
        (<Floats*>out)[k], (<Floats*>(out + 16))[k] = sums[k], maxima[k]
    for i in range(count - count % 16, count):
        out[i % 16] += fabsf(values[i])
        out[16 + i % 16] = max(out[16 + i % 16], fabsf(values[i]))


cdef inline int32_t round_randomly(float value, uint32_t draw) noexcept nogil:
    """Round up with a probability equal to the fractional part, given a draw of sixteen bits."""
    cdef int32_t floor = <int32_t>value
    floor -= <float>floor > value
    return floor + ((value - <float>floor) * <float>65536 > <float><int32_t>draw)


cdef outlined pack_rows(const float* pairs, uint32_t first, int count, Rounding rounding,
                        uint64_t* out, int32_t* totals) noexcept nogil:
    cdef int32_t gradient, hessian, inside, n_inside = 0, gradients = 0, hessians = 0
    cdef uint32_t draw, row = first
    cdef Py_ssize_t i
    for i in range(count):
        draw = hash32(rounding.key, row)
        gradient = round_randomly(pairs[2 * i] * rounding.gradient_scale, draw >> 16)
        hessian = round_randomly(pairs[2 * i + 1] * rounding.hessian_scale, draw & 0xFFFF)
        out[i] = (<uint64_t>gradient << HESSIAN_BITS | <uint32_t>hessian) << COUNT_BITS | 1
        inside, row = in_bag(rounding.bag, row), row + 1
        n_inside += inside
        gradients += gradient & -inside
        hessians += hessian & -inside
    totals[COUNT], totals[HESSIAN], totals[GRADIENT] = n_inside, hessians, gradients


cdef outlined round_rows(int32_t* terms, uint32_t first, int count, Rounding rounding,
                         int32_t* totals) noexcept nogil:
    """Round all the planes in one flat loop, which vectorises where a loop over eight does not."""
    cdef EightInts sums = (<EightInts*>terms)[0] & 0
    cdef uint32_t draw, plane, cell = 0
    cdef float scale
    cdef Py_ssize_t i
    for i in range(<Py_ssize_t>count * WIDE):
        plane = cell & (WIDE - 1)
        scale = rounding.hessian_scale if plane == HESSIAN else rounding.gradient_scale
        draw = hash32(hash32(rounding.key, first + cell // WIDE), plane)
        terms[i] = round_randomly((<float*>terms)[i] * scale, draw >> 16) + (plane == COUNT)
        cell += 1
    for i in range(count):
        sums += (<EightInts*>terms)[i] & -<int32_t>in_bag(rounding.bag, first + i)
    (<EightInts*>totals)[0] = sums


cdef inline void sketch_row(const float* pairs, const float* factors, Py_ssize_t width,
                            const float* mixing, float* out) noexcept nogil:
    cdef float[2 * BUCKETS] buckets
    cdef float[WIDE] planes
    cdef float hessian = 0
    cdef Py_ssize_t k, plane
    memset(buckets, 0, sizeof(buckets))
    memset(planes, 0, sizeof(planes))
    for _ in range(width // BUCKETS):
        for k in range(2 * BUCKETS):
            buckets[k] += pairs[k] * factors[k]
        pairs, factors = pairs + 2 * BUCKETS, factors + 2 * BUCKETS
    for k in range(2 * (width % BUCKETS)):
        buckets[k] += pairs[k] * factors[k]
    for k in range(min(width, BUCKETS)):
        hessian += buckets[2 * k + 1]
        for plane in range(WIDE):
            planes[plane] += buckets[2 * k] * mixing[WIDE * k + plane]
    for plane in range(WIDE):
        out[plane] = planes[plane]
    out[HESSIAN] = hessian
