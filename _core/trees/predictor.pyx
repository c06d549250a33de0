"""Apply a forest to raw feature values, a tile of rows at a time.

A tile is binned by just the thresholds that the forest uses, and every tree then reads those
bytes from the cache. Each row's values are added in the order of the trees, as in training.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memcpy, memset

from headwood._core.memory cimport Memory, address
from headwood._core.simd cimport (
    LANES,
    PAGE,
    Doubles,
    as_doubles,
    doubles_of,
    halves_of,
    inlined,
    look_up,
)
from headwood._core.threads cimport run_tasks
from headwood._core.trees.descent cimport (
    BATCH,
    BYTE_LEAVES,
    MOST_WALKED,
    TILE,
    WALKED_ROWS,
    Trees,
    tile_rows,
)
from headwood._core.trees.edges cimport Edges
from headwood._core.trees.features cimport Features, index_at, value_at

import numpy as np

ctypedef fused Leaf:
    uint8_t
    uint32_t

cdef enum:
    ROWS = LANES // 2  # or outputs, in a vector of doubles
    TILE_VECTORS = TILE // ROWS
    LOOKED_UP = LANES * LANES * LANES // 64  # leaves up to which permutes find values sooner
    FEW_ROWS = 129  # below which a second thread is not worth waking
    VERY_FEW_ROWS = 8  # the same, for a forest of
    MANY_SPLITS = 10_000
    SPLITS_PER_WALK = 12  # replaying this many splits costs about as much as walking one row

cdef struct Job:
    void* predictor
    void* features
    const int64_t* trees  # those of one output are consecutive
    Py_ssize_t n_trees
    const double* baseline  # from which the scores start, or NULL
    double* scores  # [row][output], or NULL if the leaves are wanted
    int32_t* leaves  # [row][place in `trees`]
    bint walking
    Py_ssize_t leaves_size  # in bytes
    Py_ssize_t pitch  # of the tile, in rows
    uint8_t* scratch  # for each thread: a batch of trees' leaves, then the tile
    Py_ssize_t scratch_size  # in whole cache lines


@cython.final
cdef class Predictor:
    """A forest whose feature j is column `sources[j]`, ascending, binned by `edges`.

    Tree t has a row of `values` for each leaf, which it adds from `first_outputs[t]` on.
    """

    def __init__(self, Trees trees, Edges edges, sources, values, first_outputs,
                 Py_ssize_t n_columns, Py_ssize_t n_outputs):
        cdef Py_ssize_t j
        self.trees, self.edges, self.memory = trees, edges, Memory()
        self.n_features, self.n_outputs, self.width = len(sources), n_outputs, values.shape[1]
        self.sources = <int64_t*>self.memory.hold(sources, np.int64)
        self.first_outputs = <int64_t*>self.memory.hold(first_outputs, np.int64)
        self.by_output = <int64_t*>self.memory.hold(first_outputs.argsort(kind="stable"), np.int64)
        padded = self.memory.zeros(values.nbytes + 8 * LOOKED_UP + 4 * PAGE)  # for `look_up`
        self.values = <double*>memcpy(padded, address(values), values.nbytes)
        self.first_features = <int32_t*>self.memory.hold(
            np.cumsum(np.bincount(sources + 1, minlength=n_columns + 1)), np.int32
        )
        self.zero_bins = <uint8_t*>self.memory.zeros(self.n_features)
        for j in range(self.n_features):
            self.zero_bins[j] = edges.find_bin(j, 0)

    def scores(self, Features features, baseline, int n_threads):
        """Return a baseline for each output plus every tree's values, with a row for each row."""
        scores = np.empty((features.n_rows, self.n_outputs))
        self.run(features, self.by_output, self.trees.n_trees, baseline, scores, None, n_threads)
        return scores

    def add_scores(self, Features features, scores, int n_threads):
        """Add those values to such `scores`, in place."""
        self.run(features, self.by_output, self.trees.n_trees, None, scores, None, n_threads)

    def find_leaves(self, Features features, const int64_t[::1] trees, int n_threads):
        """Return each row's leaf in each of the given trees."""
        leaves = np.empty((features.n_rows, trees.shape[0]), np.int32)
        self.run(features, &trees[0], trees.shape[0], None, None, leaves, n_threads)
        return leaves

    cdef run(self, Features features, const int64_t* trees, Py_ssize_t n_trees, baseline, scores,
             leaves, int n_threads):
        """Each call has its own scratch memory, so threads may share a model."""
        cdef Py_ssize_t n_rows = features.n_rows, most_splits = self.trees.most_splits
        cdef Job job
        if n_rows == 0:
            return
        job.predictor, job.features = <void*>self, <void*>features
        job.trees, job.n_trees, job.baseline = trees, n_trees, <double*>address(baseline)
        job.scores, job.leaves = <double*>address(scores), <int32_t*>address(leaves)
        job.walking = most_splits >= BYTE_LEAVES or SPLITS_PER_WALK * n_rows < most_splits
        cdef bint is_large = self.trees.starts[self.trees.n_trees] >= MANY_SPLITS
        if n_rows < (VERY_FEW_ROWS if is_large else FEW_ROWS):
            n_threads = 1
        job.pitch = tile_rows(n_rows, n_threads)
        if job.walking:
            job.pitch = min((n_rows - 1) // n_threads + 1, <Py_ssize_t>WALKED_ROWS)
        job.leaves_size = (MOST_WALKED * sizeof(uint32_t) if job.walking else BATCH) * job.pitch
        job.scratch_size = (job.leaves_size + self.n_features * job.pitch + 63) & -64
        cdef Py_ssize_t n_tiles = (n_rows - 1) // job.pitch + 1
        n_threads = min(n_threads, n_tiles)
        memory = PyBytes_FromStringAndSize(NULL, n_threads * job.scratch_size + 63)
        job.scratch = <uint8_t*>((<size_t><char*>memory + 63) & ~<size_t>63)
        with nogil:
            run_tasks(predict_tile, &job, n_tiles, n_threads)

    cdef void bin_rows(self, Features features, Py_ssize_t first, Py_ssize_t count, uint8_t* tile,
                       Py_ssize_t pitch) noexcept nogil:
        """Write the bins of `count` rows from `first` on, feature j's from `tile[j * pitch]`."""
        if features.columns != NULL:
            self.edges.bin_dense(features, self.sources, NULL, first, count, tile, pitch)
        else:
            self.bin_sparse(features, first, count, tile, pitch)

    cdef void bin_sparse(self, Features features, Py_ssize_t first, Py_ssize_t count,
                         uint8_t* tile, Py_ssize_t pitch) noexcept nogil:
        cdef Py_ssize_t i, j, entry, column
        for j in range(self.n_features):
            memset(tile + j * pitch, self.zero_bins[j], count)
        for i in range(count):
            for entry in range(index_at(features.indptr, first + i),
                               index_at(features.indptr, first + i + 1)):
                column = index_at(features.indices, entry)
                for j in range(self.first_features[column], self.first_features[column + 1]):
                    tile[j * pitch + i] = self.edges.find_bin(j, value_at(features.data, entry))


cdef void predict_tile(void* context, Py_ssize_t number, int thread) noexcept nogil:
    cdef Job job = (<Job*>context)[0]
    cdef Py_ssize_t first = number * job.pitch
    cdef Py_ssize_t count = min(job.pitch, (<Features>job.features).n_rows - first)
    cdef uint8_t* leaves = job.scratch + thread * job.scratch_size
    cdef uint8_t* tile = leaves + job.leaves_size
    cdef Py_ssize_t i, k, n_outputs = (<Predictor>job.predictor).n_outputs
    for k in range(n_outputs if job.baseline else 0):
        for i in range(first, first + count):
            job.scores[i * n_outputs + k] = job.baseline[k]
    (<Predictor>job.predictor).bin_rows(<Features>job.features, first, count, tile, job.pitch)
    if job.walking:
        run_tile(<Predictor>job.predictor, job, tile, first, count, <uint32_t*>leaves)
    else:
        run_tile(<Predictor>job.predictor, job, tile, first, count, leaves)


cdef void run_tile(Predictor self, Job job, const uint8_t* tile, Py_ssize_t first, Py_ssize_t count,
                   Leaf* leaves) noexcept nogil:
    cdef Py_ssize_t i, k, n_batched, done = 0
    cdef Py_ssize_t most = BATCH if Leaf is uint8_t else MOST_WALKED
    cdef const int64_t* trees
    cdef double* scores
    while done < job.n_trees:
        trees, n_batched = job.trees + done, 1
        while (n_batched < min(most, job.n_trees - done)
               and self.first_outputs[trees[n_batched]] == self.first_outputs[trees[0]]):
            n_batched += 1
        if Leaf is uint8_t:
            self.trees.replay(trees, n_batched, tile, job.pitch, leaves)
        else:
            self.trees.walk(trees, n_batched, tile, job.pitch, count, leaves)
        if job.scores == NULL:
            for i in range(count):
                for k in range(n_batched):
                    job.leaves[(first + i) * job.n_trees + done + k] = leaves[k * job.pitch + i]
        else:
            scores = job.scores + first * self.n_outputs + self.first_outputs[trees[0]]
            for i in range((n_batched - 1) // BATCH + 1):
                k = i * BATCH
                add_batch(self, trees + k, min(n_batched - k, <Py_ssize_t>BATCH),
                          leaves + k * job.pitch, job.pitch, count, scores)
        done += n_batched


cdef void add_batch(Predictor self, const int64_t* trees, Py_ssize_t n_trees, const Leaf* leaves,
                    Py_ssize_t pitch, Py_ssize_t count, double* scores) noexcept nogil:
    cdef const double* values[BATCH]
    cdef Py_ssize_t k, width = self.width, n_outputs = self.n_outputs
    for k in range(n_trees):
        values[k] = self.values + (self.trees.starts[trees[k]] + trees[k]) * width
    if Leaf is uint8_t and width == 1 and self.trees.most_splits < LOOKED_UP:
        add_looked_up(values, n_trees, self.trees.most_splits + 1, <const uint8_t*>leaves, pitch,
                      count, scores, n_outputs)
    elif n_trees < BATCH:
        for k in range(n_trees):
            add_values(values + k, 1, leaves + k * pitch, pitch, count, width, scores, n_outputs)
    elif width == 1 and pitch == TILE:  # constants, which leave registers for the trees' values
        add_values(values, BATCH, leaves, TILE, count, 1, scores, n_outputs)
    elif width == 1:
        add_values(values, BATCH, leaves, pitch, count, 1, scores, n_outputs)
    else:
        add_values(values, BATCH, leaves, pitch, count, width, scores, n_outputs)


cdef void add_looked_up(const double** values, Py_ssize_t n_trees, Py_ssize_t n_leaves,
                        const uint8_t* leaves, Py_ssize_t pitch, Py_ssize_t count, double* scores,
                        Py_ssize_t n_outputs) noexcept nogil:
    """Add the values of small trees of one output, a vector of rows at a time."""
    cdef Doubles[TILE_VECTORS] totals
    cdef Py_ssize_t i, k, n_vectors = (count - 1) // ROWS + 1
    totals[n_vectors - 1] = doubles_of(0)
    for i in range(count):
        (<double*>totals)[i] = scores[i * n_outputs]
    for k in range(n_trees):
        for i in range(n_vectors):
            totals[i] += as_doubles(look_up(<const float*>values[k], 0, 2 * n_leaves,
                                            halves_of(leaves + k * pitch + i * ROWS)))
    for i in range(count):
        scores[i * n_outputs] = (<double*>totals)[i]


cdef inline inlined add_values(const double** values, Py_ssize_t n_trees, const Leaf* leaves,
                               Py_ssize_t pitch, Py_ssize_t count, Py_ssize_t width,
                               double* scores, Py_ssize_t n_outputs) noexcept nogil:
    cdef const double* rows[BATCH]
    cdef Py_ssize_t i, k, output, n_vectors = width // ROWS
    cdef Doubles totals
    cdef double total
    for i in range(count):
        for k in range(n_trees):
            rows[k] = values[k] + leaves[k * pitch + i] * width
        for output in range(n_vectors):
            totals = (<Doubles*>scores)[output]
            for k in range(n_trees):
                totals += (<const Doubles*>rows[k])[output]
            (<Doubles*>scores)[output] = totals
        for output in range(n_vectors * ROWS, width):
            total = scores[output]
            for k in range(n_trees):
                total += rows[k][output]
            scores[output] = total
        scores += n_outputs
