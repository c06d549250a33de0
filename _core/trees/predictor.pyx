"""Apply a forest to raw feature values, a tile of rows at a time.

A tile is binned by just the thresholds that the forest uses, and every tree then reads those
bytes from the cache. Each row's values are added in the order of the trees, as in training.
"""

cimport cython
from cpython.bytes cimport PyBytes_FromStringAndSize
from libc.stdint cimport int32_t, int64_t, uint8_t, uint32_t
from libc.string cimport memset

from headwood._core.memory cimport Memory, address
from headwood._core.simd cimport LANES, Doubles, inlined
from headwood._core.threads cimport run_tasks
from headwood._core.trees.descent cimport BATCH, BYTE_LEAVES, Trees, tile_rows
from headwood._core.trees.edges cimport Edges
from headwood._core.trees.features cimport Features, from_item, index_at, value_at

import numpy as np

ctypedef fused Leaf:
    uint8_t
    uint32_t

cdef enum:
    STRIP = 128  # rows binned at a time, so that a row-major X is read from memory once
    SPLITS_PER_WALK = 24  # replaying this many splits costs about as much as walking one row

cdef struct Job:
    void* predictor
    void* features
    const int64_t* trees  # those of one output are consecutive
    Py_ssize_t n_trees
    double* scores  # [row][output], or NULL if the leaves are wanted
    int32_t* leaves  # [row][place in `trees`]
    bint walking
    Py_ssize_t pitch  # of the tile, in rows
    uint8_t* scratch  # for each thread: a batch of trees' leaves, then the tile
    Py_ssize_t scratch_size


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
        self.values = <double*>self.memory.hold(values, np.float64)
        self.first_features = <int32_t*>self.memory.hold(
            np.cumsum(np.bincount(sources + 1, minlength=n_columns + 1)), np.int32
        )
        self.zero_bins = <uint8_t*>self.memory.zeros(self.n_features)
        for j in range(self.n_features):
            self.zero_bins[j] = edges.find_bin(j, 0)

    def add_scores(self, Features features, scores, int n_threads):
        """Add every tree's values to `scores`, C-ordered float64 with a row for each row."""
        self.run(features, self.by_output, self.trees.n_trees, scores, None, n_threads)

    def find_leaves(self, Features features, const int64_t[::1] trees, int n_threads):
        """Return each row's leaf in each of the given trees."""
        leaves = np.empty((features.n_rows, trees.shape[0]), np.int32)
        self.run(features, &trees[0], trees.shape[0], None, leaves, n_threads)
        return leaves

    cdef run(self, Features features, const int64_t* trees, Py_ssize_t n_trees, scores, leaves,
             int n_threads):
        """Each call has its own scratch memory, so threads may share a model."""
        cdef Py_ssize_t n_rows = features.n_rows, most_splits = self.trees.most_splits
        cdef Job job
        if n_rows == 0:
            return
        job.predictor, job.features = <void*>self, <void*>features
        job.trees, job.n_trees = trees, n_trees
        job.scores, job.leaves = <double*>address(scores), <int32_t*>address(leaves)
        job.walking = most_splits >= BYTE_LEAVES or SPLITS_PER_WALK * n_rows < most_splits
        job.pitch = min(n_rows, STRIP) if job.walking else tile_rows(n_rows)
        job.scratch_size = (BATCH * sizeof(uint32_t) + self.n_features + 1) * job.pitch
        cdef Py_ssize_t n_tiles = (n_rows - 1) // job.pitch + 1
        n_threads = min(n_threads, n_tiles) if n_rows > STRIP else 1
        memory = PyBytes_FromStringAndSize(NULL, n_threads * job.scratch_size + 63)
        job.scratch = <uint8_t*>((<size_t><char*>memory + 63) & ~<size_t>63)
        with nogil:
            run_tasks(predict_tile, &job, n_tiles, n_threads)

    cdef void bin_rows(self, Features features, Py_ssize_t first, Py_ssize_t count, uint8_t* tile,
                       Py_ssize_t pitch) noexcept nogil:
        """Write the bins of `count` rows from `first` on, feature j's from `tile[j * pitch]`."""
        if features.columns != NULL:
            self.bin_dense(features, first, count, tile, pitch)
        else:
            self.bin_sparse(features, first, count, tile, pitch)

    cdef void bin_dense(self, Features features, Py_ssize_t first, Py_ssize_t count, uint8_t* tile,
                        Py_ssize_t pitch) noexcept nogil:
        cdef Py_ssize_t strip, start, j
        for strip in range((count - 1) // STRIP + 1):
            start = strip * STRIP
            for j in range(self.n_features):
                self.edges.find_bins(j, from_item(features.columns[self.sources[j]], first + start),
                                     NULL, min(STRIP, count - start), tile + j * pitch + start)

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
    cdef uint8_t* tile = leaves + BATCH * sizeof(uint32_t) * job.pitch
    (<Predictor>job.predictor).bin_rows(<Features>job.features, first, count, tile, job.pitch)
    if job.walking:
        run_tile(<Predictor>job.predictor, job, tile, first, count, <uint32_t*>leaves)
    else:
        run_tile(<Predictor>job.predictor, job, tile, first, count, leaves)


cdef void run_tile(Predictor self, Job job, const uint8_t* tile, Py_ssize_t first, Py_ssize_t count,
                   Leaf* leaves) noexcept nogil:
    cdef Py_ssize_t i, k, n_batched, done = 0
    cdef const int64_t* trees
    while done < job.n_trees:
        trees, n_batched = job.trees + done, 1
        while (n_batched < min(BATCH, job.n_trees - done)
               and self.first_outputs[trees[n_batched]] == self.first_outputs[trees[0]]):
            n_batched += 1
        if Leaf is uint8_t:
            for k in range(n_batched):
                self.trees.replay(trees[k], tile, job.pitch, leaves + k * job.pitch)
        else:
            for i in range(count):
                self.trees.walk(trees, n_batched, tile + i, job.pitch, leaves + i)
        if job.scores == NULL:
            for i in range(count):
                for k in range(n_batched):
                    job.leaves[(first + i) * job.n_trees + done + k] = leaves[k * job.pitch + i]
        else:
            add_batch(self, trees, n_batched, leaves, job.pitch, count,
                      job.scores + first * self.n_outputs + self.first_outputs[trees[0]])
        done += n_batched


cdef void add_batch(Predictor self, const int64_t* trees, Py_ssize_t n_trees, const Leaf* leaves,
                    Py_ssize_t pitch, Py_ssize_t count, double* scores) noexcept nogil:
    cdef const double* values[BATCH]
    cdef Py_ssize_t k, width = self.width, n_outputs = self.n_outputs
    for k in range(n_trees):
        values[k] = self.values + (self.trees.starts[trees[k]] + trees[k]) * width
    if n_trees < BATCH:
        for k in range(n_trees):
            add_values(values + k, 1, leaves + k * pitch, pitch, count, width, scores, n_outputs)
    elif width == 1:
        add_values(values, BATCH, leaves, pitch, count, 1, scores, n_outputs)
    else:
        add_values(values, BATCH, leaves, pitch, count, width, scores, n_outputs)


cdef inline inlined add_values(const double** values, Py_ssize_t n_trees, const Leaf* leaves,
                               Py_ssize_t pitch, Py_ssize_t count, Py_ssize_t width,
                               double* scores, Py_ssize_t n_outputs) noexcept nogil:
    cdef const double* rows[BATCH]
    cdef Py_ssize_t i, k, output, n_vectors = width // (LANES // 2)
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
        for output in range(n_vectors * (LANES // 2), width):
            total = scores[output]
            for k in range(n_trees):
                total += rows[k][output]
            scores[output] = total
        scores += n_outputs
